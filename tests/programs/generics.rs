//! Time in a generic function, a trait method, and the standard library.
use std::hint::black_box;

extern "C" {
    /// The CPU time of the process, in microseconds.
    fn clock() -> std::ffi::c_long;
}

struct Ledger(Vec<u64>);

trait Balance {
    fn balance(&mut self, seed: u64);
}

impl Balance for Ledger {
    #[inline(never)]
    fn balance(&mut self, seed: u64) {
        self.0 = (0..3000).map(|i| seed.wrapping_mul(i) % 1021).collect();
        self.0.sort_unstable();
        black_box(&self.0); // or the sort would be a tail call
    }
}

#[inline(never)]
fn churn<T: Copy>(value: T) {
    for _ in 0..30_000 {
        black_box(value);
    }
}

fn main() {
    let mut ledger = Ledger(Vec::new());
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
    while unsafe { clock() } < 200_000 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ledger.balance(seed);
        churn([1_u8, 2]);
    }
}
