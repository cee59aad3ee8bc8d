// Values that Rust passes in two registers, in one, by their address and on the stack.
use std::hint::black_box;

#[derive(Clone, Copy)]
struct Point {
    x: i32,
    y: i32,
}

#[derive(Clone, Copy)]
struct Small {
    a: u8,
    b: u16,
    c: u32,
}

#[inline(never)]
fn take(who: &str, owned: String, point: Point, small: Small, late: &[u32]) -> usize {
    let (point, small) = black_box((point, small));
    let sum = (point.x + point.y) as u32 + small.a as u32 + small.b as u32 + small.c;
    black_box(who).len() + black_box(&owned).len() + black_box(late).len() + sum as usize
}

#[inline(never)]
fn tail(text: &str) -> &str {
    &black_box(text)[2..]
}

// Their addresses are taken, so even optimised code describes them by stack slots alone.
#[inline(never)]
fn lend(who: &str, count: u32, share: f32) {
    black_box((&who, &count, &share));
}

// Its slot never holds what was passed.
#[inline(never)]
#[allow(unused_assignments)]
fn replace(mut old: u32, new: u32) {
    old = new;
    black_box(&old);
}

fn main() {
    black_box(take(
        black_box("amber"),
        black_box(String::from("basil")),
        black_box(Point { x: -1, y: 2 }),
        black_box(Small { a: 3, b: 4, c: 5 }),
        black_box(&[0; 6]),
    ));
    black_box(tail(black_box("cedar")));
    lend(black_box("dill"), black_box(7), black_box(0.25));
    replace(black_box(8), black_box(9));
}
