//! The builder and the wasmtime adapter, on a runtime whose costs are known.

mod stand_in;

use bprof::wasm::{Builder, Profile, Weight};
use bprof::{Config, Profiler};
use stand_in::{self as wasmtime, Engine, Trap};
use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

bprof::wasmtime_adapter!(Wasmtime);

type Store = wasmtime::Store<()>;

fn store() -> Store {
    Store::new(&Engine::default(), Some(u64::MAX))
}

fn by(weight: Weight) -> Builder<Wasmtime> {
    Builder::new(Wasmtime)
        .samples_per_second(5000)
        .weight(weight)
}

fn fuel_of(store: &mut Store, work: impl FnOnce(&mut Store) -> wasmtime::Result<()>) -> Profile {
    let (result, profile) = by(Weight::Fuel).profile(store, work).unwrap();
    assert_eq!(result, Ok(()));
    profile
}

fn cost(profile: &Profile, innermost: &str) -> u64 {
    let stacks = profile.stacks();
    let wanted = stacks.filter(|(stack, _)| stack.last().unwrap() == innermost);
    wanted.map(|(_, cost)| cost).sum()
}

fn has_stack(profile: &Profile, wanted: &str) -> bool {
    let text = profile.collapsed();
    text.lines()
        .any(|line| line.rsplit_once(' ').unwrap().0 == wanted)
}

/// Two functions that call each other, at 6 fuel in a leaf and 14 elsewhere.
fn fib(store: &mut Store, names: [&'static str; 2], n: u64) -> wasmtime::Result<u64> {
    store.call(names[0], |store| {
        store.burn(if n < 2 { 6 } else { 14 });
        store.spin((n == 9).into(), 0)?;
        match n {
            0 | 1 => Ok(n),
            _ => Ok(fib(store, [names[1], names[0]], n - 1)? + fib(store, names, n - 2)?),
        }
    })
}

#[test]
fn the_total_is_exact_at_any_rate() {
    for rate in [0, 3000, 100_000] {
        let builder = by(Weight::Fuel).samples_per_second(rate);
        let work = |store: &mut Store| fib(store, ["fib", "fib2"], 15);
        let (result, profile) = builder.profile(&mut store(), work).unwrap();

        // The tree of calls has fib(16) leaves, and one inner node less.
        assert_eq!((result, profile.total()), (Ok(610), 987 * 6 + 986 * 14));
        assert!(profile.samples() >= 13 && profile.collapsed().contains("fib;fib2;"));
    }
}

/// Runs a tree of calls and loops that the seed decides, and returns what it has burnt.
fn wander(store: &mut Store, seed: &mut u64, depth: u32) -> wasmtime::Result<u64> {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
    let (fuel, rounds, calls) = (*seed >> 16, *seed >> 62, (*seed >> 40) % 4);

    store.call(["a", "b", "c"][(fuel % 3) as usize], |store| {
        store.spin(rounds, fuel)?;
        let callees = (0..calls).filter(|_| depth > 0);
        let burnt = callees.map(|_| wander(store, seed, depth - 1));
        Ok(rounds * fuel + burnt.sum::<wasmtime::Result<u64>>()?)
    })
}

#[test]
fn no_fuel_is_lost_in_the_sharing() {
    for mut seed in 0..10 {
        let work = |store: &mut Store| wander(store, &mut seed, 3);
        let (burnt, profile) = by(Weight::Fuel).profile(&mut store(), work).unwrap();
        assert_eq!(Ok(profile.total()), burnt);
    }
}

#[test]
fn a_loop_gets_its_fuel_though_the_counter_lags() {
    let profile = fuel_of(&mut store(), |store| {
        store.call("main", |store| {
            store.call("heavy", |store| store.spin(100, 3000))?;
            store.call("light", |store| store.spin(100, 1000))
        })
    });

    assert_eq!(profile.total(), 400_000);
    assert!(cost(&profile, "heavy").abs_diff(300_000) < 7000);
    assert!(cost(&profile, "light").abs_diff(100_000) < 7000);

    let profiler = Profiler::new(&Config::new()).unwrap();
    profile.add_to(&profiler).unwrap();
    let analysis = profiler.analyze(Some("fuel")).unwrap();
    assert_eq!(analysis.total, 400_000);
    assert_eq!(analysis.functions[0].name, "heavy");
}

#[test]
fn time_in_the_host_is_not_blamed_on_the_next_function() {
    let work = |store: &mut Store| {
        let start = Instant::now();
        store.engine().wait(50);
        store.call("innocent", |_| Ok(start.elapsed()))
    };
    let start = Instant::now();
    let mut store = Store::new(&Engine::default(), None);
    let (inner, profile) = by(Weight::Time).profile(&mut store, work).unwrap();

    assert!(
        (inner.unwrap().as_nanos()..=start.elapsed().as_nanos()).contains(&profile.total().into())
    );
    assert!((1..=profile.total() / 50).contains(&cost(&profile, "innocent")));
}

#[test]
fn an_engine_that_never_answers_leaves_all_unsampled() {
    let engine = Engine {
        epoch_interruption: false,
        ..Engine::default()
    };
    let work = |store: &mut Store| store.call("f", |store| store.spin(3, 7));
    let profile = fuel_of(&mut Store::new(&engine, Some(100)), work);

    assert_eq!(profile.samples(), 0);
    assert_eq!(profile.collapsed(), "[unsampled] 21\n");
}

#[test]
fn names_are_harmless_and_cuts_are_marked() {
    let engine = Engine {
        max_frames: 3,
        ..Engine::default()
    };
    let profile = fuel_of(&mut Store::new(&engine, Some(9999)), |store| {
        store.call("a;b 1\n\x1b", |store| {
            store.call(None, |store| {
                store.spin(5, 100)?;
                store.call("", |store| store.call("deep", |store| store.spin(5, 100)))
            })
        })
    });

    assert!(has_stack(&profile, "a:b 1??;wasm-function[1]"));
    assert!(has_stack(&profile, "[cut];wasm-function[1];[unknown];deep"));
}

#[test]
fn a_trap_keeps_its_profile() {
    let mut store = Store::new(&Engine::default(), Some(1000));
    let work = |store: &mut Store| store.call("greedy", |store| store.spin(20, 60));
    let (result, profile) = by(Weight::Fuel).profile(&mut store, work).unwrap();

    assert_eq!((result, profile.total()), (Err(Trap::OutOfFuel), 1000));
    assert!(cost(&profile, "greedy") > 900);
}

#[test]
fn a_refill_is_counted_and_costs_nothing() {
    let profile = fuel_of(&mut Store::new(&Engine::default(), Some(10)), |store| {
        store.refill(1_000_000);
        store.call("f", |store| store.spin(10, 5))
    });

    assert_eq!((profile.refills(), profile.total()), (1, 50));
}

#[test]
fn a_panic_leaves_the_store_as_good_as_new() {
    let mut store = store();
    let doomed = || fuel_of(&mut store, |_| panic::resume_unwind(Box::new("on purpose")));
    let payload = panic::catch_unwind(AssertUnwindSafe(doomed)).unwrap_err();

    assert_eq!(payload.downcast_ref(), Some(&"on purpose"));
    store.engine().increment_epoch();
    assert_eq!(store.call("later", |_| Ok(())), Ok(()));
    store.set_epoch_deadline(0);
    assert_eq!(store.call("late", |_| Ok(())), Err(Trap::Interrupt));

    let again = fuel_of(&mut store, |store| store.call("f", |f| f.spin(1, 9)));
    assert_eq!(again.total(), 9);
}

#[test]
fn another_store_may_be_profiled_inside_but_not_the_same() {
    let outer = fuel_of(&mut store(), |store| {
        let refusal = by(Weight::Time).profile(store, |_| unreachable!());
        assert!(refusal.unwrap_err().message.contains("already"));

        let mut other = Store::new(store.engine(), Some(1000));
        let inner = fuel_of(&mut other, |other| other.call("inner", |f| f.spin(10, 3)));
        assert!(inner.total() == 30 && !has_stack(&inner, "outer"));
        store.call("outer", |store| store.spin(10, 5))
    });

    assert!(outer.total() == 50 && has_stack(&outer, "outer") && !has_stack(&outer, "inner"));
}

#[test]
fn bad_settings_are_refused_before_the_work() {
    let mut store = Store::new(&Engine::default(), None);
    let too_fast = by(Weight::Time).samples_per_second(100_001);

    for (builder, fix) in [(by(Weight::Fuel), "consume_fuel"), (too_fast, "100000")] {
        let error = builder.profile(&mut store, |_| unreachable!()).unwrap_err();
        assert!(error.fix.unwrap().contains(fix));
    }
}
