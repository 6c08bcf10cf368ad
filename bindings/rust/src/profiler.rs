use crate::analysis::{Analysis, FlameGraph};
use crate::error::{c_string, check, invalid, Result};
use crate::ffi;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{mem, ptr};

/// The colour scheme of a flame graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colors {
    /// By whose code it is.
    #[default]
    Origin,
    /// Reds and yellows.
    Hot,
    /// Blues.
    Cool,
    /// Greens.
    Memory,
    /// One for each binary.
    Module,
}

/// The way that a flame graph grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// From a root at the bottom.
    #[default]
    Up,
    /// From a root at the top.
    Down,
}

/// What a metric measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// A number of things. Its default metric is `samples`.
    #[default]
    Count,
    /// Its default metric is `duration`.
    Nanoseconds,
    /// Its default metric is `alloc-bytes`.
    Bytes,
}

/// The settings of a [`Profiler`]. Zero and "" stand for the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Config {
    title: String,
    subtitle: String,
    min_width: f64,
    noise_percent: f64,
    frequency: u32,
    colors: Colors,
    direction: Direction,
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rate between [`Profiler::start`] and [`Profiler::stop`]. The default is 999.
    pub fn samples_per_second(self, frequency: u32) -> Self {
        Self { frequency, ..self }
    }

    /// Frames that are narrower than this many pixels are not drawn.
    pub fn min_width(self, min_width: f64) -> Self {
        Self { min_width, ..self }
    }

    /// The colour scheme of the flame graph.
    pub fn colors(self, colors: Colors) -> Self {
        Self { colors, ..self }
    }

    /// The way that the flame graph grows.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// The title of the flame graph.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// The line under the title.
    pub fn subtitle(mut self, subtitle: impl Into<String>) -> Self {
        self.subtitle = subtitle.into();
        self
    }

    /// A smaller change from the baseline does not count. The default is 5.
    pub fn noise_percent(mut self, percent: f64) -> Self {
        self.noise_percent = percent;
        self
    }
}

/// A frame of a [`Sample`]. A bare name converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
}

impl<'a> Frame<'a> {
    /// A function at a line of a file.
    pub fn new(function: &'a str, file: &'a str, line: u32) -> Self {
        Self {
            function,
            file,
            line,
        }
    }
}

impl<'a> From<&'a str> for Frame<'a> {
    fn from(function: &'a str) -> Self {
        Self::new(function, "", 0)
    }
}

/// A stack that the program names itself, with its cost.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sample<'a> {
    frames: Vec<Frame<'a>>,
    thread: &'a str,
    metric: &'a str,
    unit: Unit,
    weight: u64,
    memory: u64,
}

impl<'a> Sample<'a> {
    /// Of weight 1 in the metric `samples`, on the calling thread. The outermost frame is first.
    pub fn new(frames: impl IntoIterator<Item = impl Into<Frame<'a>>>) -> Self {
        Self {
            frames: frames.into_iter().map(Into::into).collect(),
            thread: "",
            metric: "",
            unit: Unit::Count,
            weight: 1,
            memory: 0,
        }
    }

    /// The name of its thread.
    pub fn thread(self, thread: &'a str) -> Self {
        Self { thread, ..self }
    }

    /// Its cost in the metric, which must be above 0.
    pub fn weight(self, weight: u64) -> Self {
        Self { weight, ..self }
    }

    /// Its metric; "" is the unit's default. All samples of a metric have the same unit.
    pub fn metric(mut self, name: &'a str, unit: Unit) -> Self {
        (self.metric, self.unit) = (name, unit);
        self
    }

    /// Bytes to add to the metric `alloc-bytes` at the same stack.
    pub fn memory(self, memory: u64) -> Self {
        Self { memory, ..self }
    }
}

/// A profile that the program fills and examines by itself. Threads may share it.
///
/// Where a method takes a metric, `None` is the first one that was started or added to.
///
/// ```
/// use bprof::{Config, Profiler, Sample};
///
/// let profiler = Profiler::new(&Config::new().title("Requests"))?;
/// profiler.add_sample(&Sample::new(["main", "parse"]).weight(3))?;
/// profiler.add_sample(&Sample::new(["main", "print"]))?;
/// assert_eq!(profiler.analyze(None)?.functions[0].name, "parse");
/// # Ok::<(), bprof::Error>(())
/// ```
#[derive(Debug)]
pub struct Profiler(ffi::Profiler);

// SAFETY: the library takes a lock in every call.
unsafe impl Send for Profiler {}
unsafe impl Sync for Profiler {}

fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

fn c_metric(metric: Option<&str>) -> Result<CString> {
    c_string(metric.unwrap_or(""))
}

/// What does not fit is refused by the library.
fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

// SAFETY, throughout: the handle is valid until the drop, and the library copies what it is given.
impl Profiler {
    /// Starts a `bprof` process, which holds the profile until the drop.
    pub fn new(config: &Config) -> Result<Self> {
        let (title, subtitle) = (c_string(&config.title)?, c_string(&config.subtitle)?);
        let options = ffi::ProfilerOptions {
            size: mem::size_of::<ffi::ProfilerOptions>(),
            title: title.as_ptr(),
            subtitle: subtitle.as_ptr(),
            min_width: config.min_width,
            noise_percent: config.noise_percent,
            frequency: config.frequency,
            colors: config.colors as u32,
            direction: config.direction as u32,
            reserved: 0,
        };
        let mut handle = ptr::null_mut();

        unsafe { check(ffi::bprof_profiler_new(&options, &mut handle)) }?;
        Ok(Self(handle))
    }

    /// Samples all threads of the process, as the metric `cpu-clock`. Several spells add up.
    pub fn start(&self) -> Result<()> {
        unsafe { check(ffi::bprof_profiler_start(self.0)) }
    }

    /// Ends a spell of sampling.
    pub fn stop(&self) -> Result<()> {
        unsafe { check(ffi::bprof_profiler_stop(self.0)) }
    }

    /// Adds a stack that the program names itself.
    pub fn add_sample(&self, sample: &Sample<'_>) -> Result<()> {
        if sample.weight == 0 {
            return Err(invalid("a sample's weight must be above 0".into()));
        }
        let (thread, metric) = (c_string(sample.thread)?, c_string(sample.metric)?);
        let mut texts = Vec::with_capacity(sample.frames.len());
        for frame in &sample.frames {
            texts.push((c_string(frame.function)?, c_string(frame.file)?, frame.line));
        }
        let frames: Vec<_> = texts
            .iter()
            .map(|(function, file, line)| ffi::Frame {
                function: function.as_ptr(),
                file: file.as_ptr(),
                line: *line,
            })
            .collect();
        let sample = ffi::Sample {
            size: mem::size_of::<ffi::Sample>(),
            frames: frames.as_ptr(),
            frame_count: frames.len(),
            thread: thread.as_ptr(),
            metric: metric.as_ptr(),
            weight: sample.weight,
            memory: sample.memory,
            unit: sample.unit as u32,
            reserved: 0,
        };

        unsafe { check(ffi::bprof_profiler_add_sample(self.0, &sample)) }
    }

    /// Adds the caller's own stack, as the metric `duration`.
    #[inline(always)] // so that the stack ends at the caller
    pub fn add_stack(&self, duration: Duration) -> Result<()> {
        unsafe { check(ffi::bprof_profiler_add_stack(self.0, nanoseconds(duration))) }
    }

    /// Adds a kernel under the caller's own stack, as the metric `gpu`.
    #[inline(always)]
    pub fn add_gpu_kernel(&self, name: &str, duration: Duration) -> Result<()> {
        let (name, time) = (c_string(name)?, nanoseconds(duration));

        unsafe {
            check(ffi::bprof_profiler_add_gpu_kernel(
                self.0,
                name.as_ptr(),
                time,
            ))
        }
    }

    /// From now on, shows the change from what `baseline` holds at this moment; or from nothing.
    pub fn set_baseline(&self, baseline: Option<&Profiler>) -> Result<()> {
        let baseline = baseline.map_or(ptr::null_mut(), |other| other.0);

        unsafe { check(ffi::bprof_profiler_set_baseline(self.0, baseline)) }
    }

    /// The same with a profile in any format that bprof reads.
    pub fn load_baseline(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_path(path.as_ref())?;

        unsafe { check(ffi::bprof_profiler_load_baseline(self.0, path.as_ptr())) }
    }

    /// Writes a file in a format of `bprof export`, such as "svg", "html" or "pprof"; or
    /// "bprof" for bprof's own data file.
    pub fn export(&self, metric: Option<&str>, format: &str, path: impl AsRef<Path>) -> Result<()> {
        let (metric, format, path) = (c_metric(metric)?, c_string(format)?, c_path(path.as_ref())?);
        let (metric, format, path) = (metric.as_ptr(), format.as_ptr(), path.as_ptr());

        unsafe { check(ffi::bprof_profiler_export(self.0, metric, format, path)) }
    }

    /// Builds the flame graph as a tree. For a picture, use [`Profiler::export`].
    pub fn flame_graph(&self, metric: Option<&str>) -> Result<FlameGraph> {
        let (metric, mut root) = (c_metric(metric)?, ptr::null_mut());

        unsafe {
            check(ffi::bprof_profiler_flame_graph(
                self.0,
                metric.as_ptr(),
                &mut root,
            ))?;
            Ok(FlameGraph::adopt(root))
        }
    }

    /// Sums up what has been added and sampled so far.
    pub fn analyze(&self, metric: Option<&str>) -> Result<Analysis> {
        let (metric, mut analysis) = (c_metric(metric)?, ptr::null_mut());

        unsafe {
            check(ffi::bprof_profiler_analyze(
                self.0,
                metric.as_ptr(),
                &mut analysis,
            ))?;
            Ok(Analysis::adopt(analysis))
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        // SAFETY: nobody else has the handle now.
        unsafe { ffi::bprof_profiler_free(self.0) }
    }
}
