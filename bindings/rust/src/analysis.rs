use crate::ffi;
use crate::profiler::Unit;

/// What a profile holds. Costs are in `unit`, and each list begins with the row that matters most.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// The metric that the figures are of.
    pub metric: String,
    /// That metric's unit.
    pub unit: Unit,
    /// How many samples it has.
    pub samples: u64,
    /// The cost of all of them.
    pub total: u64,
    /// The same in the baseline, if there is one.
    pub baseline_total: Option<u64>,
    /// The frames of the deepest stack.
    pub greatest_depth: u64,
    /// All distinct functions, by their own cost.
    pub functions: Vec<Function>,
    /// The bytes of the samples that had any, whichever metric was asked for.
    pub memory: Option<Statistics>,
    /// The nanoseconds of each kernel, whichever metric was asked for.
    pub gpu_kernels: Vec<Statistics>,
    /// The functions that cost more than in the baseline.
    pub regressions: Vec<Change>,
    /// The functions that cost less.
    pub improvements: Vec<Change>,
    /// What stands out.
    pub insights: Vec<Insight>,
}

/// The cost of a function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function {
    /// Demangled and shortened.
    pub name: String,
    /// Where it is declared.
    pub file: Option<String>,
    /// In that file.
    pub line: Option<u32>,
    /// Without what it calls.
    pub self_cost: u64,
    /// With what it calls.
    pub cumulative: u64,
}

/// Of values that were added one by one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// Of the kernel, or of the metric for memory.
    pub name: String,
    /// Never 0.
    pub count: u64,
    /// Their sum.
    pub total: u64,
    /// The smallest one.
    pub least: u64,
    /// The largest one.
    pub greatest: u64,
}

/// The own cost of a function that changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Its name.
    pub function: String,
    /// In the baseline.
    pub before: u64,
    /// Now.
    pub after: u64,
}

/// Something about the profile that deserves a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Insight {
    /// For programs, such as "allocator" or "deep-recursion".
    pub code: String,
    /// For people.
    pub message: String,
    /// The part of the total that it is about, from 0 to 1.
    pub share: f64,
}

/// The stacks, merged by function. The nodes are in one list, so that depth costs no stack.
#[derive(Clone, Debug, PartialEq)]
pub struct FlameGraph {
    nodes: Vec<Node>,
}

/// A box of a [`FlameGraph`].
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// "all" for the root.
    pub function: String,
    /// Without its children.
    pub self_cost: u64,
    /// With them.
    pub total: u64,
    children: std::ops::Range<usize>,
}

unsafe fn text(text: ffi::Text) -> String {
    ffi::string(text).unwrap_or_default()
}

impl FlameGraph {
    /// The box under all others.
    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    /// The callees of one of this graph's nodes, the heaviest first.
    pub fn children(&self, node: &Node) -> &[Node] {
        &self.nodes[node.children.clone()]
    }

    /// # Safety
    /// `root` has just been returned by the library.
    pub(crate) unsafe fn adopt(root: *mut ffi::Node) -> Self {
        let (mut queue, mut nodes) = (vec![&*root], Vec::new());

        while let Some(&node) = queue.get(nodes.len()) {
            let first_child = queue.len();
            queue.extend(node.children.iter());
            nodes.push(Node {
                function: text(node.function),
                self_cost: node.own,
                total: node.total,
                children: first_child..queue.len(),
            });
        }
        ffi::bprof_flame_graph_free(root);
        Self { nodes }
    }
}

impl Statistics {
    /// The total over the count.
    pub fn mean(&self) -> f64 {
        self.total as f64 / self.count as f64
    }
}

impl Analysis {
    /// # Safety
    /// `raw` has just been returned by the library.
    pub(crate) unsafe fn adopt(raw: *mut ffi::Analysis) -> Self {
        let function = |row: &ffi::Function| Function {
            name: text(row.name),
            file: ffi::string(row.file),
            line: Some(row.line).filter(|&line| line > 0),
            self_cost: row.own,
            cumulative: row.cumulative,
        };
        let statistics = |row: &ffi::Statistics| Statistics {
            name: text(row.name),
            count: row.count,
            total: row.total,
            least: row.least,
            greatest: row.greatest,
        };
        let change = |row: &ffi::Change| Change {
            function: text(row.function),
            before: row.before,
            after: row.after,
        };
        let insight = |row: &ffi::Insight| Insight {
            code: text(row.code),
            message: text(row.message),
            share: row.share,
        };
        let from = &*raw;
        let analysis = Self {
            metric: text(from.metric),
            unit: match from.unit {
                1 => Unit::Nanoseconds,
                2 => Unit::Bytes,
                _ => Unit::Count,
            },
            samples: from.samples,
            total: from.total,
            baseline_total: (from.has_baseline != 0).then_some(from.baseline_total),
            greatest_depth: from.greatest_depth,
            functions: from.functions.iter().map(function).collect(),
            memory: from.memory.as_ref().map(statistics),
            gpu_kernels: from.gpu_kernels.iter().map(statistics).collect(),
            regressions: from.regressions.iter().map(change).collect(),
            improvements: from.improvements.iter().map(change).collect(),
            insights: from.insights.iter().map(insight).collect(),
        };
        ffi::bprof_analysis_free(raw);
        analysis
    }
}
