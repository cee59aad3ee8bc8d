// Functions that rustc inlines, each of which tallies its calls. It prints "NAME CALLS SUM" for each.

#[derive(Default)]
struct Tally {
    calls: i64,
    sum: i64,
}

static mut SINK: i64 = 0;

#[inline(never)]
fn opaque(x: i64) -> i64 {
    unsafe {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), x);
        std::ptr::read_volatile(std::ptr::addr_of!(SINK))
    }
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, x: i64) -> i64 {
        self.calls += 1;
        self.sum += x;
        opaque(x)
    }
}

#[inline(always)]
fn pick<T: Into<i64>>(tally: &mut Tally, other: T, x: i64) -> i64 {
    tally.calls += 1;
    tally.sum += x;
    if x % 3 == 0 {
        return opaque(other.into());
    }
    opaque(x) + opaque(1)
}

#[inline(never)]
fn host(adds: &mut Tally, picks: &mut Tally, count: i64) {
    for x in 0..count {
        adds.add(x);
        pick(picks, 1u8, x);
        if opaque(x) & 1 == 0 {
            pick(picks, 2i32, x);
        }
    }
}

fn main() {
    let (mut adds, mut picks) = (Tally::default(), Tally::default());

    host(&mut adds, &mut picks, opaque(100));
    println!("tally::Tally::add {} {}", adds.calls, adds.sum);
    println!("tally::pick {} {}", picks.calls, picks.sum);
}
