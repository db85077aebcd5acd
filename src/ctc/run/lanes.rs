//! The step that takes short items a vector at a time.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use tilekit_codelets::ctc::{ItemLanes, LaneSizes};

use super::{Outputs, Run};
use crate::ctc::plan::cost::{CELL_NANOS, SCORE_NANOS};
use crate::ctc::verdict::Verdict;
use crate::schedule::{Dealing, Pace, Set, TileResult};

impl Run<'_> {
    pub(super) fn in_lanes(&self, set: &mut Set) -> TileResult {
        let (wave, lanes) = (self.wave(set.iteration), self.grid.level.lanes());
        let dealing = Dealing::Runs { items: self.grid.tile_items, sharing: 1 };
        self.items.run(set, wave.clone(), dealing, &|turn, task| {
            // A tile has whole groups, and the first item of each stands for the rest.
            let first = wave.start + turn.place;
            match turn.place % lanes {
                0 => self.group(first..wave.end.min(first + lanes), task.memory.rest(), task.pace),
                _ => Ok(()),
            }
        })
    }

    fn group(&self, ranks: Range<usize>, temp: &mut [f32], pace: &Pace) -> TileResult {
        let (batch, items) =
            (self.batch, || ranks.clone().map(|rank| self.items.at(rank)).enumerate());
        let fits = |item: usize| {
            batch.input_lengths[item].max(batch.target_lengths[item]) <= ItemLanes::MAX_FRAMES
        };
        // A plan for large batches may be given a small one, which would leave most lanes idle.
        let is_full = 2 * ranks.len() >= self.grid.level.lanes().min(self.grid.wave_items);
        let fits = |item: usize| is_full && fits(item);
        let most = |lengths: &[usize]| {
            items().filter(|&(_, item)| fits(item)).map(|(_, item)| lengths[item]).max()
        };
        let [frames, labels] =
            [batch.input_lengths, batch.target_lengths].map(|lengths| most(lengths).unwrap_or(0));
        let sizes = LaneSizes { frames, labels, classes: batch.scores.shape()[2] };
        let mut vertex = ItemLanes::new(self.grid.level, sizes, batch.blank, batch.input, temp)?;
        let mut labels = [0; ItemLanes::MAX_FRAMES];
        for (lane, item) in items().filter(|&(_, item)| fits(item)) {
            let labels = &mut labels[..batch.target_lengths[item]];
            self.copy_labels(item, labels);
            vertex.load(lane, batch.frames(item), labels)?;
        }
        vertex.run(matches!(self.outputs, Outputs::Gradient { .. }));
        for (lane, item) in items() {
            let (loss, live) =
                (vertex.loss(lane).filter(|_| fits(item)), batch.input_lengths[item]);
            if loss.is_some() {
                self.with_gradient(item, 0..live, |gradient| {
                    gradient.map_or(Ok(()), |(output, weight)| vertex.store(lane, output, weight))
                })?;
                self.fill_gradient(item, live..batch.scores.shape()[0], 0.0, pace)?;
            } else {
                self.has_left_over.store(true, Relaxed);
            }
            self.record(item, loss.map_or(Verdict::LeftOver, Verdict::Loss), pace)?;
            pace.spend(
                frames as f64
                    * (sizes.classes as f64 * SCORE_NANOS + sizes.labels as f64 * CELL_NANOS),
            )?;
        }
        Ok(())
    }
}
