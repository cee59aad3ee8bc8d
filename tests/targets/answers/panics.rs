// A function that panics, and one that then works. It prints each one's calls and nanoseconds.
use std::panic;
use std::thread::sleep;
use std::time::{Duration, Instant};

fn nap(name: &str, milliseconds: u64) {
    let start = Instant::now();
    sleep(Duration::from_millis(milliseconds));
    println!("{} 1 {}", name, start.elapsed().as_nanos());
}

#[inline(never)]
#[no_mangle]
pub fn p_fail() {
    nap("p_fail", 2);
    panic::resume_unwind(Box::new(1));
}

fn main() {
    let start = Instant::now();
    assert!(panic::catch_unwind(|| p_fail()).is_err());
    nap("after", 5);
    println!("whole 1 {}", start.elapsed().as_nanos());
}
