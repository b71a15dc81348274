// SPDX-License-Identifier: GPL-2.0-or-later
//! Panics in its main thread, while another sleeps.
use std::{thread, time::Duration};

fn main() {
    thread::spawn(|| thread::sleep(Duration::from_secs(1000)));
    thread::sleep(Duration::from_millis(200));
    std::env::args().nth(9).expect("a ninth argument");
}
