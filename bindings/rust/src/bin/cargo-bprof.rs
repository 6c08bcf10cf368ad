//! `cargo bprof`. Cargo does the building and the running, with bprof as its runner: so the
//! program gets the folder and the environment that it is used to, and only it is profiled.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};

const HELP: &str = "\
Build with optimisation and debug information, and profile the program.

Usage: cargo bprof [TARGET] [CARGO OPTIONS] [BPROF OPTIONS] [-- ARGUMENTS...]

Target (default: that of cargo run):
  --bin NAME, --example NAME, --test NAME, --bench NAME, or --lib for the unit tests

Cargo options:
  -p/--package, --features, --all-features, --no-default-features, --manifest-path, --profile,
  --target, --target-dir, --config, -j/--jobs, --offline, --locked, --frozen, -q/--quiet,
  -v/--verbose

Every other option goes to `bprof run`; see bprof run --help.

Examples:
  cargo bprof --example server -F 4999 -- --port 8080
  cargo bprof --test parsing -- long_lines
";

/// Each with the cargo command that runs it.
const TARGETS: &[(&str, &str)] = &[
    ("--bin", "run"),
    ("--example", "run"),
    ("--test", "test"),
    ("--lib", "test"),
    ("--bench", "bench"),
];
const CARGO_SWITCHES: &str = "--lib --all-features --no-default-features --offline --locked \
    --frozen -q --quiet -v --verbose";
const CARGO_OPTIONS: &str = "--bin --example --test --bench -p --package --features \
    --manifest-path --target --target-dir --config -j --jobs";

/// Cargo runs a test in its package's folder, so these must not stay relative.
const PATH_OPTIONS: &str = "--dir -o --output";

#[derive(Default)]
struct Plan {
    command: Option<&'static str>,
    profile: Option<String>,
    for_cargo: Vec<String>,
    for_bprof: Vec<String>,
}

fn fail(message: &str, fix: &str) -> ! {
    eprintln!("cargo-bprof: {message}\n  fix: {fix}");
    process::exit(2)
}

fn utf8(word: OsString) -> String {
    word.into_string()
        .unwrap_or_else(|word| fail(&format!("{word:?} is not UTF-8"), "use another name"))
}

fn absolute(path: &str) -> String {
    utf8(env::current_dir().unwrap_or_default().join(path).into())
}

/// Takes the words up to and including "--".
fn parse(words: &mut impl Iterator<Item = OsString>) -> Plan {
    let mut plan = Plan {
        for_bprof: vec![
            "--dir".into(),
            absolute("profile-results"),
            "-o".into(),
            absolute("bprof.data"),
        ],
        ..Plan::default()
    };

    while let Some(word) = words.next().map(utf8).filter(|word| word != "--") {
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (word.as_str(), None),
        };
        let is_among = |list: &str| list.split_whitespace().any(|known| known == name);
        let value = || {
            (attached.or_else(|| words.next().map(utf8)))
                .unwrap_or_else(|| fail(&format!("{name} needs a value"), "see cargo bprof --help"))
        };

        if let Some(&(_, command)) = TARGETS.iter().find(|(option, _)| *option == name) {
            if plan.command.replace(command).is_some() {
                fail("there is more than one target", "profile one at a time");
            }
        }
        match name {
            "-h" | "--help" => {
                print!("{HELP}");
                process::exit(0)
            }
            "-r" | "--release" => {}
            "--profile" => plan.profile = Some(value()),
            _ if is_among(CARGO_SWITCHES) => plan.for_cargo.push(name.into()),
            _ if is_among(CARGO_OPTIONS) => plan.for_cargo.extend([name.into(), value()]),
            _ if is_among(PATH_OPTIONS) => plan.for_bprof.extend([name.into(), absolute(&value())]),
            _ => plan.for_bprof.push(word.clone()),
        }
    }
    plan
}

fn toml_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\0'..='\x1f' | '\x7f' => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Found out now, and not after the build.
fn find_bprof() -> String {
    let program = match env::var_os("BPROF").map(utf8) {
        Some(path) if path.contains('/') => absolute(&path),
        Some(name) if !name.is_empty() => name,
        _ => "bprof".into(),
    };
    if let Err(error) = Command::new(&program).arg("--version").output() {
        fail(
            &format!("cannot run {program}: {error}"),
            "install bprof on $PATH, or set $BPROF to the program",
        );
    }
    program
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

fn target_triple(for_cargo: &[String]) -> Option<String> {
    if let Some(pair) = for_cargo.windows(2).find(|pair| pair[0] == "--target") {
        return Some(pair[1].clone());
    }
    let version = String::from_utf8(cargo().arg("-vV").output().ok()?.stdout).ok()?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(str::to_owned)
}

/// A runner that the user has set for the triple would win over one for all, and profile nothing.
fn runner_settings(runner: &[String], triple: Option<String>) -> Vec<String> {
    let words: Vec<_> = runner.iter().map(|word| toml_string(word)).collect();
    let setting = |key: &str| format!("target.{}.runner=[{}]", toml_string(key), words.join(","));
    let keys = triple.as_deref().into_iter().chain(["cfg(all())"]);
    keys.map(setting).collect()
}

fn main() {
    let mut words = env::args_os().skip(1).peekable();
    words.next_if(|word| word == "bprof");

    let plan = parse(&mut words);
    let command = plan.command.unwrap_or("run");
    let mut runner = vec![find_bprof(), "run".into()];
    runner.extend(plan.for_bprof);
    runner.push("--".into());
    let mut settings = runner_settings(&runner, target_triple(&plan.for_cargo));

    // A profile of its own spares the user a rebuild at each change between this and --release.
    let profile = plan.profile.unwrap_or_else(|| {
        let parent = if command == "bench" {
            "bench"
        } else {
            "release"
        };
        settings.push(format!("profile.bprof-{parent}.inherits='{parent}'"));
        format!("bprof-{parent}")
    });
    settings.push(format!("profile.{profile}.debug=true"));
    settings.push(format!("profile.{profile}.strip=false"));

    let error = cargo()
        .args([command, "--profile", &profile])
        .args(settings.iter().flat_map(|setting| ["--config", setting]))
        .args(plan.for_cargo)
        .arg("--")
        .args(words)
        .exec();
    fail(&format!("cannot run cargo: {error}"), "put it on $PATH")
}
