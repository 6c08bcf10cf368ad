//! A library for mixed.py.
#![crate_type = "cdylib"]

#[inline(never)]
fn grind() {
    for step in 0..300_000_000u64 {
        std::hint::black_box(step);
    }
}

#[no_mangle]
pub extern "C" fn crunch(callback: extern "C" fn()) {
    grind();
    callback();
    std::hint::black_box(0);
}
