// Prints what each call of `greet` is given, as "ROOM TIMES".
use std::fmt;
use std::hint::black_box;

struct Guest<T>(T);

impl<T: Copy> Guest<T> {
    #[inline(never)]
    fn room(&self) -> T {
        black_box(self.0)
    }
}

impl fmt::Display for Guest<u32> {
    #[inline(never)]
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{}", black_box(self.0))
    }
}

#[inline(never)]
fn twice<T: Copy>(value: T) -> (T, T) {
    black_box((value, value))
}

#[inline(never)]
fn greet(room: u32, times: i64) -> i64 {
    black_box(room) as i64 + black_box(times) // line: sum
}

fn main() {
    for i in 0..3 {
        let guest = Guest(black_box(200 + i));
        let times = black_box(7 + i as i64);

        println!("{} {}", guest, times);
        black_box(greet(twice(guest.room()).0, twice(times).1));
    }
}
