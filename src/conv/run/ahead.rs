//! What a tile fetches for its next block while it computes one.

use tilekit_codelets::conv::Ahead;

use super::tile::Tile;
use crate::Floats;
use crate::arrays::whole;
use crate::conv::plan::machine::Machine;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::Subproblem;
use crate::conv::plan::window::Window;

/// With fewer terms, a product is too short to hide the fetching of its result.
const FEW_TERMS: usize = 32;

impl Tile<'_> {
    /// Has the products to come fetch what `next` reads of the source, and its part of the `result`.
    /// After the last block, they fetch the weights of the next slice.
    pub fn look_ahead(&mut self, next: Option<(&Subproblem, Floats<'_, 6>)>) {
        let machine = Machine::of(self.lowering.level);
        // The few register tiles of a depthwise weight gradient would ask in bursts, which stall.
        let is_bursty =
            self.lowering.method() == Method::Depthwise && self.lowering.problem.writes_weights();
        if !machine.fetches_ahead || is_bursty {
            return;
        }
        let Some((next, result)) = next else {
            self.ahead = [self.next_weights.map(Ahead::of).unwrap_or_default(), Ahead::default()];
            return;
        };
        let whole = self.lowering.in_result(&self.lowering.problem.whole());
        let results = whole.lens().into_array().iter().product();
        let is_far = |elements: usize| elements as f64 > machine.cache;
        let source = if is_far(self.source.len()) { self.source_of(next) } else { None };
        self.ahead = [source, (is_far(results) && next.terms() >= FEW_TERMS).then_some(result)]
            .map(|array| array.map(Ahead::of).unwrap_or_default());
    }

    /// The part of the source that `block` reads, if it reads most of that.
    fn source_of(&self, block: &Subproblem) -> Option<Floats<'_, 6>> {
        let problem = &self.lowering.problem;
        let phases = problem
            .hull(block)
            .or_else(|| problem.phases(block).next())
            .filter(Window::is_dense)?;
        let mut ranges = whole(self.source.shape());
        (ranges[0], ranges[4], ranges[5]) =
            (block.positions[0].clone(), block.groups.clone(), block.ins.clone());
        for (axis, relation) in problem.axes.iter().enumerate() {
            let (origin, live) = (
                phases[axis].origin,
                relation.source.among(phases[axis].origin, 1, phases[axis].extent()),
            );
            if relation.flip_source || live.is_empty() {
                return None;
            }
            ranges[axis + 1] =
                (origin + live.start as i64) as usize..(origin + live.end as i64) as usize;
        }
        Some(self.source.region(ranges))
    }

    /// What a product fetches that does this `share` of a block.
    pub fn portion_ahead(&mut self, share: f64) -> [Ahead; 2] {
        [self.ahead[0].portion(share), self.ahead[1].portion(share)]
    }
}
