// Panics through a counted function.
#[inline(never)]
fn risky(value: u32) -> u32 {
    assert!(value % 10 < 9);
    value
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let values = 0..std::env::args().count() as u32 * 100;
    let survived = values.filter(|&value| std::panic::catch_unwind(|| risky(value)).is_ok());
    println!("{}", survived.count());
}
