//! Spreads its time over much of the standard library, for several types of key.
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::fmt::{Debug, Write};
use std::hash::Hash;
use std::io::{BufRead, Cursor};
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::sync::{mpsc, Arc, Mutex};
use std::time::Duration;

trait Key: Clone + Debug + Hash + Ord + Send + 'static {}
impl<T: Clone + Debug + Hash + Ord + Send + 'static> Key for T {}

fn trees<K: Key>(keys: &[K]) -> usize {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key.clone()).or_insert(0) += 1;
    }
    let mut upper = counts.split_off(&keys[0]);
    for key in keys.iter().step_by(2) {
        upper.remove(key);
    }
    counts.append(&mut upper);
    let (left, right) = keys.split_at(keys.len() / 2);
    let (left, right): (BTreeSet<_>, BTreeSet<_>) = (left.iter().collect(), right.iter().collect());
    counts.range(keys[1].clone()..).count() + left.symmetric_difference(&right).count()
}

fn tables<K: Key>(keys: &[K]) -> usize {
    let mut places: HashMap<K, Vec<usize>> = HashMap::new();
    for (place, key) in keys.iter().enumerate() {
        places.entry(key.clone()).or_default().push(place);
    }
    places.retain(|_, found| found[0] % 3 > 0);
    let all: HashSet<_> = keys.iter().cloned().collect();
    places.keys().filter(|key| all.contains(key)).count()
}

fn sequences<K: Key>(keys: &[K]) -> usize {
    let (mut stable, mut unstable) = (keys.to_vec(), keys.to_vec());
    stable.sort();
    unstable.sort_unstable();
    unstable.dedup();
    let mut queue: VecDeque<_> = BinaryHeap::from(keys.to_vec()).into_sorted_vec().into();
    queue.rotate_left(keys.len() / 3);
    let list: LinkedList<_> = queue.drain(..).collect();
    list.iter().filter_map(|key| stable.binary_search(key).ok()).sum::<usize>() + unstable.len()
}

fn threads<K: Key>(keys: &[K]) -> usize {
    let (sender, receiver) = mpsc::channel();
    let kept = Arc::new(Mutex::new(Vec::new()));
    let theirs = Arc::clone(&kept);
    let worker = std::thread::spawn(move || theirs.lock().unwrap().extend(receiver));
    keys.iter().for_each(|key| sender.send(key.clone()).unwrap());
    drop(sender);
    worker.join().unwrap();
    let count = kept.lock().unwrap().len();
    count
}

fn text<K: Key>(keys: &[K]) -> usize {
    let mut page = format!("{:#?}", &keys[..keys.len() / 8]);
    for i in 0..keys.len() / 8 {
        let number = (i as f64).exp2().sqrt().sin();
        writeln!(page, "{} {:>12.4e} {:#x} Größe", number, number, i).unwrap();
    }
    let lines = Cursor::new(page.to_uppercase().replace("  ", "\t")).lines().flatten();
    lines.map(|line| line.split_whitespace().filter_map(|word| word.parse::<f64>().ok()).count()).sum()
}

fn tour<K: Key>(seed: &mut u64, make: impl Fn(u64) -> K) -> usize {
    let mut next = || {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        *seed >> 48
    };
    let keys: Vec<K> = (0..2000).map(|_| make(next())).collect();
    trees(&keys) + tables(&keys) + sequences(&keys) + threads(&keys) + text(&keys)
}

fn main() {
    let (seed, mut sum) = (&mut 1, 0);
    for _ in 0..40 {
        sum += tour(seed, |n| n);
        sum += tour(seed, |n| n.to_string());
        sum += tour(seed, |n| (n as u8, char::from_u32(n as u32)));
        sum += tour(seed, |n| vec![n as i16; n as usize % 5]);
        sum += tour(seed, |n| Duration::from_micros(n * 37));
        sum += tour(seed, |n| PathBuf::from(format!("/{}/./{}.rs", n % 7, n)));
        sum += tour(seed, |n| format!("::{:x}:1", n).parse::<Ipv6Addr>().unwrap());
    }
    println!("{}", sum);
}
