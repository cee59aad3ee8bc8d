// Functions that rustc copies, renames and merges. It prints each call and each result.
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

static SINK: AtomicI64 = AtomicI64::new(0);

macro_rules! call {
    ($name:expr, $function:expr, $n:expr) => {{
        let n: i64 = $n;
        println!("{} uprobe {} {}", std::process::id(), $name, n);
        let result = $function(n);
        println!("{} uretprobe {} {} {}", std::process::id(), $name, n, result);
    }};
}

// A module is compiled apart, so that what is inlined from it calls across units.
mod far {
    use super::{Relaxed, SINK};

    #[inline(never)]
    fn private(n: i64) -> i64 {
        SINK.fetch_add(n, Relaxed);
        n * 3
    }

    pub fn public(n: i64) -> i64 {
        private(n)
    }
}

#[inline(never)]
fn generic<T>(n: i64) -> i64 {
    SINK.fetch_add(n, Relaxed);
    n + std::mem::size_of::<T>() as i64
}

#[inline(never)]
fn cases(n: i64) -> i64 {
    match n % 6 {
        0 => SINK.fetch_add(1, Relaxed),
        1 => SINK.swap(7, Relaxed) + 2,
        2 => n * n,
        3 => n.to_string().len() as i64,
        4 => -n,
        _ => 9,
    }
}

#[inline(never)]
#[no_mangle]
pub fn twin_one(n: i64) -> i64 {
    SINK.fetch_xor(n, Relaxed);
    n * 37
}

#[inline(never)]
#[no_mangle]
pub fn twin_two(n: i64) -> i64 {
    SINK.fetch_xor(n, Relaxed);
    n * 37
}

fn main() {
    for n in 0..5 + std::env::args().count() as i64 {
        call!("merged::far::private", far::public, n);
        call!("merged::generic", generic::<u8>, n);
        call!("merged::generic", generic::<u32>, n + 10);
        call!("merged::generic", generic::<i32>, n + 20);
        call!("merged::cases", cases, n);
        call!("twin_one", twin_one, n);
        call!("twin_two", twin_two, n + 10);
    }
}
