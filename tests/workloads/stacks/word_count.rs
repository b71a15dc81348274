// SPDX-License-Identifier: GPL-2.0-or-later
//! word_count ROUNDS THREADS: formats, hashes and sorts strings.
use std::collections::{BTreeMap, HashMap};

struct Counter<T> {
    counts: HashMap<T, usize>,
}

impl Counter<String> {
    #[inline(never)]
    fn add_words(&mut self, rounds: u64) {
        for i in 0..rounds {
            let word = format!("word{:x}", i.wrapping_mul(2654435761) % 5000);
            *self.counts.entry(word).or_insert(0) += 1;
        }
    }
}

#[inline(never)]
fn work(rounds: u64) -> usize {
    let mut counter = Counter { counts: HashMap::new() };
    counter.add_words(rounds);
    counter.counts.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let rounds = numbers[0];
    let others: Vec<_> = (1..numbers[1]).map(|_| std::thread::spawn(move || work(rounds))).collect();
    let own = work(rounds);
    println!("{}", own + others.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>());
}
