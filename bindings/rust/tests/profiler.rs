use bprof::{Colors, Config, Direction, Frame, Profiler, Sample, Unit};
use std::io::ErrorKind;
use std::time::Duration;
use std::{env, fs, process, thread};

fn exported(profiler: &Profiler, metric: &str, format: &str) -> String {
    let path = env::temp_dir().join(format!("bprof-{}-{metric}.{format}", process::id()));
    profiler.export(Some(metric), format, &path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    text
}

#[test]
fn threads_add_up() {
    let profiler = Profiler::new(&Config::new()).unwrap();
    let sample = Sample::new([Frame::from("main"), Frame::new("serve", "a.rs", 9)]);
    let sample = sample.metric("requests", Unit::Count).weight(2);

    thread::scope(|scope| {
        for bytes in 1..=4 {
            let (profiler, sample) = (&profiler, sample.clone().memory(bytes));
            scope.spawn(move || (0..1000).for_each(|_| profiler.add_sample(&sample).unwrap()));
        }
    });

    let analysis = profiler.analyze(None).unwrap();
    let (hottest, memory) = (&analysis.functions[0], analysis.memory.unwrap());
    assert_eq!(
        (analysis.metric.as_str(), analysis.unit),
        ("requests", Unit::Count)
    );
    assert_eq!((analysis.total, analysis.greatest_depth), (8000, 2));
    assert_eq!(
        (hottest.self_cost, hottest.file.as_deref()),
        (8000, Some("a.rs"))
    );
    assert_eq!((memory.least, memory.mean(), memory.greatest), (1, 2.5, 4));
    assert_eq!(analysis.insights[0].code, "dominant-line");
    assert_eq!(
        (analysis.insights[0].share, analysis.baseline_total),
        (1.0, None)
    );
    assert_eq!(
        exported(&profiler, "requests", "folded"),
        "main;serve 8000\n"
    );

    let graph = profiler.flame_graph(Some("alloc-bytes")).unwrap();
    let main = &graph.children(graph.root())[0];
    assert_eq!(
        (main.function.as_str(), main.self_cost, main.total),
        ("main", 0, 10_000)
    );
    assert_eq!(graph.children(main)[0].function, "serve");
}

#[inline(never)]
fn launcher(profiler: &Profiler) {
    profiler.add_stack(Duration::from_micros(5)).unwrap();
    profiler
        .add_gpu_kernel("fft", Duration::from_micros(7))
        .unwrap();
}

#[test]
fn own_stack_ends_at_the_caller() {
    let profiler = Profiler::new(&Config::new()).unwrap();
    launcher(&profiler);
    assert!(exported(&profiler, "duration", "folded").ends_with("launcher 5000\n"));
    assert!(exported(&profiler, "gpu", "folded").ends_with("launcher;fft 7000\n"));
}

#[test]
fn config_shapes_the_flame_graph() {
    let draw = |config: Config| {
        let profiler = Profiler::new(&config).unwrap();
        profiler
            .add_sample(&Sample::new(["main", "wide"]).weight(99))
            .unwrap();
        profiler.add_sample(&Sample::new(["main", "slim"])).unwrap();
        exported(&profiler, "samples", "svg")
    };
    let plain = draw(Config::new());

    assert!(plain.contains("slim") && !draw(Config::new().min_width(100.0)).contains(">slim"));
    assert!(draw(Config::new().subtitle("<b>")).contains("&lt;b"));
    assert_ne!(draw(Config::new().colors(Colors::Cool)), plain);
    assert_ne!(draw(Config::new().direction(Direction::Down)), plain);
    assert_eq!(draw(Config::new()), plain);
}

#[test]
fn bad_arguments_are_errors() {
    let profiler = Profiler::new(&Config::new()).unwrap();

    for result in [
        Profiler::new(&Config::new().min_width(-1.0)).map(drop),
        profiler.add_sample(&Sample::new(["a\0b"])),
        profiler.add_sample(&Sample::new([""; 0])),
        profiler.add_sample(&Sample::new(["a"]).weight(0)),
        profiler.export(None, "bmp", "never"),
        profiler.stop(),
    ] {
        assert_eq!(result.unwrap_err().kind, ErrorKind::InvalidInput);
    }
    assert!(profiler.add_stack(Duration::MAX).is_err());
    assert_eq!(
        profiler.load_baseline("/nowhere").unwrap_err().kind,
        ErrorKind::NotFound
    );
}
