// The types of Rust. Each line of output is as expect.h describes.
use std::ffi::{OsStr, OsString};
use std::hint::black_box;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
enum Floor {
    Ground,
    Roof = 7,
}

enum Stay {
    Vacant,
    Nights(u32),
}

struct Room {
    name: String,
    floor: Floor,
    size: (u8, i16),
    beds: Vec<u32>,
    guest: Option<&'static str>,
    owner: Option<&'static str>,
    stay: Stay,
    plan: PathBuf,
    door: OsString,
}

fn expect(field: &str, value: impl std::fmt::Debug) {
    println!("uprobe:rooms::book\t{}\t{:?}", field, value);
}

fn unavailable(field: &str, words: &str) {
    println!("uprobe:rooms::book\t{}\t{{\"unavailable\": {:?}}}", field, words);
}

#[inline(never)]
fn book(room: &Room, who: &str, note: &String, prices: &[i64], log: &Path, key: &OsStr) {
    expect("log", black_box(log));
    expect("str(key)", black_box(key));
    expect("room.plan", &room.plan);
    expect("room.door", &room.door);
    expect("who", black_box(who));
    expect("note", black_box(note));
    expect("prices[1]", black_box(prices)[1]);
    unavailable("prices[2]", "out of range");
    expect("room.name", &black_box(room).name);
    expect("room.floor", room.floor as u8);
    expect("room.floor == Roof", matches!(room.floor, Floor::Roof) as u8);
    expect("room.size.1", room.size.1);
    expect("room.beds[2]", room.beds[2]);
    expect("room.guest.Some.0", room.guest.unwrap());
    if room.owner.is_none() {
        unavailable("room.owner.Some.0", "another variant");
    }
    if let Stay::Nights(nights) = room.stay {
        expect("room.stay.Nights.0", nights);
        println!("uprobe:rooms::book\troom.stay\t{{\"variant\": \"Nights\", \"Nights\": {{\"__0\": {}}}}}", nights);
    }
    println!("uprobe:rooms::book\troom.owner\t{{\"variant\": \"None\", \"Some\": {{\"__0\": null}}}}");
}

fn main() {
    let room = Room {
        name: "garret".into(),
        floor: Floor::Roof,
        size: (3, -4),
        beds: vec![10, 20, 30],
        guest: Some("ada"),
        owner: None,
        stay: Stay::Nights(2),
        plan: "/plans/roof".into(),
        door: "north".into(),
    };
    let text = String::from("amberbasil");
    black_box((Floor::Ground, Stay::Vacant));
    let (log, key) = (Path::new(&text[2..]), OsStr::new(&text[..3]));
    book(black_box(&room), black_box(&text[..5]), black_box(&text), black_box(&[5, -6]), log, key);
}
