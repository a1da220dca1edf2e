//! One client that offers distinct random keys of ten characters to a gate in Redis.
//!
//! The client prints "ready", waits for a line, and prints JSON: when it started and ended, and how
//! many keys were wrongly called seen.

use std::time::{Duration, Instant, SystemTime};

use bloomgate::Gate;
use bloomgate::gate::{GateOptions, Kind, RedisGate, RedisOptions};
use xxhash_rust::xxh3::xxh3_128;

const USAGE: &str = "usage: URL direct|log|setbit CAPACITY KEYS BATCH CLIENT [WINDOW_MS]";

/// Each client has 2 to this power of numbers to make its keys from.
const BITS_PER_CLIENT: u32 = 40;
const ITEM_LENGTH: usize = 10;
const BITS_PER_CHARACTER: usize = 6;

type Item = [u8; ITEM_LENGTH];
/// Offers a batch to a gate, and returns how many of the items were called seen.
type Offer = Box<dyn FnMut(&[Item]) -> usize>;

struct Arguments {
    url: String,
    /// A layout of bloomgate's, or `setbit` for the textbook filter.
    way: String,
    /// As `--capacity` takes it; for `setbit`, a plain number of keys.
    capacity: String,
    /// The keys that are timed.
    keys: usize,
    batch: usize,
    /// The number of this client. No two clients share a key.
    client: u64,
    window: Option<Duration>,
}

impl Arguments {
    fn parse() -> Self {
        let args: Vec<String> = std::env::args().skip(1).collect();
        let [url, way, capacity, keys, batch, client, optional @ ..] = &args[..] else {
            panic!("{USAGE}");
        };
        let window_ms = optional.first().map(|text| text.parse().expect(USAGE));
        Self {
            url: url.clone(),
            way: way.clone(),
            capacity: capacity.clone(),
            keys: keys.parse().expect(USAGE),
            batch: batch.parse().expect(USAGE),
            client: client.parse().expect(USAGE),
            window: window_ms.map(Duration::from_millis),
        }
    }
}

fn main() {
    let arguments = Arguments::parse();
    let mut offer = if arguments.way == "setbit" {
        textbook_filter(&arguments)
    } else {
        redis_gate(&arguments)
    };
    let mut fresh = (arguments.client << BITS_PER_CLIENT..).map(item);
    if let Some(window) = arguments.window {
        // Every slice of a window is in use before the clock starts.
        let filling = Instant::now();
        while filling.elapsed() < window {
            let batch: Vec<_> = fresh.by_ref().take(arguments.batch).collect();
            offer(&batch);
        }
    }
    let items: Vec<_> = fresh.take(arguments.keys).collect();

    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let start = seconds_since_1970();
    let mut wrong = 0;
    for batch in items.chunks(arguments.batch) {
        wrong += offer(batch);
    }
    let end = seconds_since_1970();
    println!(r#"{{"start": {start}, "end": {end}, "wrong": {wrong}}}"#);
}

fn seconds_since_1970() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// A key that looks random. Each step can be undone, so different numbers give different keys.
fn item(number: u64) -> Item {
    const ITEM_MASK: u64 = (1 << (ITEM_LENGTH * BITS_PER_CHARACTER)) - 1;
    const CHARACTER_MASK: u64 = (1 << BITS_PER_CHARACTER) - 1;
    let mut bits = number;
    for _ in 0..3 {
        bits = (bits ^ (bits >> 29)).wrapping_mul(0x2545_F491_4F6C_DD1D) & ITEM_MASK;
    }
    std::array::from_fn(|at| b'0' + (bits >> (BITS_PER_CHARACTER * at) & CHARACTER_MASK) as u8)
}

fn redis_gate(arguments: &Arguments) -> Offer {
    let place = RedisOptions {
        layout: arguments.way.parse().ok(),
        ..RedisOptions::new(&arguments.url, "bench").unwrap()
    };
    let options = GateOptions {
        kind: Some(Kind::Bloom),
        capacity: Some(arguments.capacity.parse().expect(USAGE)),
        window: arguments.window,
        ..Default::default()
    };
    let mut gate = RedisGate::open(&place, &options).unwrap();
    Box::new(move |items| {
        let verdicts = gate.offer_many(items).unwrap();
        verdicts.iter().filter(|new| !**new).count()
    })
}

/// The bits that the textbook filter at 1% sets for a key.
const HASHES: usize = 7;
/// The bits of memory that the textbook filter at 1% has for ten keys.
const BITS_PER_TEN_KEYS: u64 = 96;
const SLICES_IN_A_WINDOW: u64 = 12;

/// The textbook filter: seven SETBITs a key, and in a window, seven GETBITs in each older slice.
fn textbook_filter(arguments: &Arguments) -> Offer {
    let slices = match arguments.window {
        Some(_) => SLICES_IN_A_WINDOW,
        None => 1,
    };
    let capacity: u64 = arguments.capacity.parse().expect(USAGE);
    let bits = capacity / slices * BITS_PER_TEN_KEYS / 10;
    let names: Vec<_> = (0..slices).map(|slice| format!("slice{slice}")).collect();
    let client = redis::Client::open(arguments.url.as_str()).unwrap();
    let mut server = client.get_connection().unwrap();
    for name in &names {
        // Writing past the last bit makes the server allocate the whole slice now.
        redis::cmd("SETBIT")
            .arg(name)
            .arg(bits)
            .arg(0)
            .exec(&mut server)
            .unwrap();
    }

    let mut pipe = redis::pipe();
    Box::new(move |items| {
        let (open, older) = names.split_first().expect("there is a slice");
        pipe.clear();
        for item in items {
            let positions = positions(item, bits);
            for position in positions {
                pipe.cmd("SETBIT").arg(open).arg(position).arg(1);
            }
            for name in older {
                for position in positions {
                    pipe.cmd("GETBIT").arg(name).arg(position);
                }
            }
        }
        let were_set: Vec<bool> = pipe.query(&mut server).unwrap();
        let is_in_a_slice =
            |bits: &&[bool]| bits.chunks(HASHES).any(|slice| !slice.contains(&false));
        let by_item = were_set.chunks(HASHES * names.len());
        by_item.filter(is_in_a_slice).count()
    })
}

/// The bits of `item` in a filter of so many `bits`, by double hashing.
fn positions(item: &Item, bits: u64) -> [u64; HASHES] {
    let hash = xxh3_128(item);
    let first = hash as u64;
    let step = (hash >> 64) as u64;
    std::array::from_fn(|nth| first.wrapping_add(step.wrapping_mul(nth as u64)) % bits)
}
