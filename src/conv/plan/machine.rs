//! The constants of the cost model, for each instruction set.

use crate::Level;

/// A typical core. Times are in its cycles, and sizes in `f32` elements.
pub(crate) struct Machine {
    /// The nanoseconds of one cycle.
    pub cycle: f64,
    /// What stays in a core's own cache.
    pub cache: f64,
    /// What it can count on in the cache that it shares.
    pub shared_cache: f64,
    /// Reading one weight from memory, past both.
    pub memory: f64,
    /// How many times as long it takes to begin a run of a tensor that is there.
    pub remoteness: f64,
    /// Moving one element to or from the shared cache.
    pub far: f64,
    /// What remains of that when a product, which keeps computing meanwhile, does the moving.
    pub hidden: f64,
    /// Moving one within the core's own caches.
    pub near: f64,
    /// Starting to read or write a run of neighbouring elements far away.
    pub run: f64,
    /// The elements of a run that cost double, until the hardware prefetcher has caught up.
    pub ramp: f64,
    /// Setting up the views and vertices of a phase, and of a tile.
    pub call: f64,
    /// Copying one vector, and doing so with a transposition.
    pub copy: f64,
    pub transposition: f64,
    /// Loading one vector, where loads are what limits a product.
    pub load: f64,
    /// Starting and storing a register tile.
    pub tile: f64,
    /// A Winograd transform, for each vector of each point along each transformed axis.
    pub transform: f64,
    /// One multiply-add of the spatial vertex, and of the sliding one.
    pub spatial: f64,
    pub sliding: f64,
    /// What a product can keep in the first-level cache, and the share of its time that it loses
    /// with twice as much.
    pub first_level: f64,
    pub crowding: f64,
    /// The share of its time that a tile is charged for each doubling of its slot past the cache.
    pub caution: f64,
    /// Whether a product gains by asking for the next block's data while it computes.
    pub fetches_ahead: bool,
    /// Whether its register tiles are wide enough to repay reading each term from another plane.
    pub reads_planes: bool,
}

impl Machine {
    /// Fitted on a Zen 5, and `remoteness` on a Zen 4.
    const AVX512: Self = Self {
        cycle: 0.29,
        cache: 130_000.0,
        shared_cache: 4e6,
        memory: 0.6,
        remoteness: 4.0,
        far: 0.3,
        hidden: 0.1,
        near: 0.03,
        run: 20.0,
        ramp: 150.0,
        call: 1200.0,
        copy: 1.5,
        transposition: 4.0,
        load: 0.6,
        tile: 12.0,
        transform: 1.8,
        spatial: 0.7,
        sliding: 0.65,
        first_level: 12_000.0,
        crowding: 0.0,
        caution: 0.03,
        fetches_ahead: true,
        reads_planes: true,
    };

    /// Fitted on a Zen 3. NEON and the portable levels have no fit of their own.
    const AVX2: Self = Self {
        cycle: 1.0 / 3.0,
        cache: 130_000.0,
        shared_cache: 4e6,
        memory: 0.62,
        remoteness: 6.0,
        far: 0.12,
        hidden: 0.025,
        near: 0.02,
        run: 14.0,
        ramp: 500.0,
        call: 2600.0,
        copy: 1.5,
        transposition: 3.2,
        load: 0.7,
        tile: 8.0,
        transform: 2.25,
        spatial: 0.64,
        sliding: 0.68,
        first_level: 5000.0,
        crowding: 0.17,
        caution: 0.015,
        fetches_ahead: false,
        reads_planes: false,
    };

    pub fn of(level: Level) -> &'static Self {
        if level.lanes() == 16 { &Self::AVX512 } else { &Self::AVX2 }
    }

    /// How much of a working set does not stay in the cache, from zero to one.
    pub fn spilled(&self, elements: f64) -> f64 {
        (elements / self.cache - 1.0).clamp(0.0, 1.0)
    }

    /// Moving one element of a working set that has spilled, and may outgrow the shared cache too.
    pub fn far_among(&self, elements: f64) -> f64 {
        self.far + (elements / self.shared_cache - 1.0).clamp(0.0, 1.0) * (self.memory - self.far)
    }

    /// Moving `elements` in runs of `len` to or from far away.
    pub fn fetch(&self, elements: f64, len: f64) -> f64 {
        elements * (self.far + self.ramping(len))
    }

    /// Each element's share of beginning such a run.
    pub fn ramping(&self, len: f64) -> f64 {
        (self.run + self.far * len.min(self.ramp)) / len.max(4.0)
    }
}
