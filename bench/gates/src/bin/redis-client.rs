//! One client that offers distinct random keys of ten characters to a gate in Redis.
//!
//! Usage: URL direct|log|setbit CAPACITY KEYS BATCH CLIENT [WINDOW_MS]. It prints "ready", waits for a
//! line, and prints JSON: when it started and ended, and how many keys were wrongly called seen.

use std::time::{Duration, Instant, SystemTime};

use bloomgate::Gate;
use bloomgate::gate::{GateOptions, Kind, RedisGate, RedisOptions};
use xxhash_rust::xxh3::xxh3_128;

type Item = [u8; 10];
/// Returns how many of the items were called seen.
type Offer = Box<dyn FnMut(&[Item]) -> usize>;

/// Each step can be undone, so different numbers give different keys.
fn item(number: u64) -> Item {
    const MASK: u64 = (1 << 60) - 1;
    let mixed = (0..3).fold(number, |bits, _| {
        (bits ^ (bits >> 29)).wrapping_mul(0x2545_F491_4F6C_DD1D) & MASK
    });
    std::array::from_fn(|at| b'0' + (mixed >> (6 * at) & 63) as u8)
}

/// The textbook filter at 1%: seven SETBITs a key, and in a window, seven GETBITs in each older slice.
fn setbit(url: &str, capacity: u64, slices: u64) -> Offer {
    let (mut server, bits) = (
        redis::Client::open(url).unwrap().get_connection().unwrap(),
        capacity / slices * 96 / 10,
    );
    let (names, mut pipe): (Vec<_>, _) = (
        (0..slices).map(|slice| format!("slice{slice}")).collect(),
        redis::pipe(),
    );
    names.iter().for_each(|name| {
        redis::cmd("SETBIT")
            .arg((name, bits, 0))
            .exec(&mut server)
            .unwrap()
    });
    Box::new(move |items| {
        pipe.clear();
        for hash in items.iter().map(|item| xxh3_128(item)) {
            let positions = (0..7).map(|nth| {
                (hash as u64).wrapping_add(((hash >> 64) as u64).wrapping_mul(nth)) % bits
            });
            for (name, position) in names
                .iter()
                .flat_map(|name| positions.clone().map(move |at| (name, at)))
            {
                match *name == names[0] {
                    true => pipe.cmd("SETBIT").arg(name).arg(position).arg(1),
                    false => pipe.cmd("GETBIT").arg(name).arg(position),
                };
            }
        }
        let found: Vec<bool> = pipe.query(&mut server).unwrap();
        found
            .chunks(7 * names.len())
            .filter(|key| key.chunks(7).any(|slice| !slice.contains(&false)))
            .count()
    })
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let [count, batch, client] = [4, 5, 6].map(|at| args[at].parse::<u64>().unwrap());
    let window = args
        .get(7)
        .map(|length| Duration::from_millis(length.parse().unwrap()));
    let mut offer: Offer = if args[2] == "setbit" {
        setbit(
            &args[1],
            args[3].parse().unwrap(),
            if window.is_some() { 12 } else { 1 },
        )
    } else {
        let place = RedisOptions {
            layout: args[2].parse().ok(),
            ..RedisOptions::new(&args[1], "bench").unwrap()
        };
        let options = GateOptions {
            kind: Some(Kind::Bloom),
            capacity: args[3].parse().ok(),
            window,
            ..Default::default()
        };
        let mut gate = RedisGate::open(&place, &options).unwrap();
        Box::new(move |items| {
            gate.offer_many(items)
                .unwrap()
                .iter()
                .filter(|new| !**new)
                .count()
        })
    };
    let mut fresh = (client << 40..).map(item);
    // Every slice of a window is in use before the clock starts.
    let filling = Instant::now();
    while window.is_some_and(|window| filling.elapsed() < window) {
        offer(&fresh.by_ref().take(batch as usize).collect::<Vec<_>>());
    }
    let items: Vec<_> = fresh.take(count as usize).collect();
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let (start, wrong) = (
        now(),
        items.chunks(batch as usize).map(offer).sum::<usize>(),
    );
    println!(
        r#"{{"start": {start}, "end": {}, "wrong": {wrong}}}"#,
        now()
    );
}
