//! A WebAssembly module that uses each of Rust's four entry points.
#![crate_type = "cdylib"]

/// Older compilers lack the standard one.
fn black_box<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}

struct Store<T, const N: usize>(Vec<T>);

trait Fill {
    fn fill(&mut self);
}

impl<T: Default, const N: usize> Fill for Store<T, N> {
    #[inline(never)]
    fn fill(&mut self) {
        for _ in 0..3 {
            self.0.reserve_exact(N);
            self.0.resize_with(self.0.len() + N, T::default);
        }
    }
}

#[inline(never)]
fn zeroed() {
    black_box(vec![0u8; black_box(5000)]);
}

#[inline(never)]
fn leak() {
    std::mem::forget(black_box(Box::new([1u8; 333])));
}

#[no_mangle]
pub extern "C" fn everything(count: u32) -> u32 {
    let mut store = Store::<u32, 100>(Vec::new());
    black_box(&mut store as &mut dyn Fill).fill();
    zeroed();
    (0..count).for_each(|_| leak());
    store.0.len() as u32
}
