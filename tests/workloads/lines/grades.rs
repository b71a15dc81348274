// SPDX-License-Identifier: GPL-2.0-or-later
// grades ROUNDS: all of grade() is inlined into main, and takes the time.
use std::collections::BTreeMap;

fn grade(answer: u64) -> u64 {
    (1..500u64).map(|k| answer.wrapping_mul(k) % (k + 3)).filter(|v| v % 2 == 0).sum()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).map_or(1, |text| text.parse().unwrap());
    let mut totals: BTreeMap<u64, u64> = BTreeMap::new();
    (0..rounds * 1000).for_each(|i| *totals.entry(i % 13).or_default() += grade(i));
    println!("{:?}", totals);
}
