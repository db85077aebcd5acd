//! The vertex that reduces the classes to those that a target uses.

use super::check_below;
use crate::{ArgumentError, Level, Worker};

/// Numbers the blank 0, and a target's other classes from 1 in the order that they first appear.
///
/// Each number depends on all the labels before it, so the first worker does everything.
#[derive(Debug)]
pub struct RemapLabels<'a> {
    labels: &'a mut [u32],
    blank: u32,
    classes: &'a mut [u32],
    numbers: &'a mut [u32],
    count: usize,
}

impl<'a> RemapLabels<'a> {
    /// Replaces each of `labels` by its number, and lists the class of each number in `classes`.
    /// `temp` has one word for every class, of which only the labels' are touched.
    ///
    /// # Errors
    /// If a label or the blank is not below the length of `temp`, or `classes` is shorter than both
    /// `temp` and one more than the labels.
    pub fn new(
        labels: &'a mut [u32],
        blank: usize,
        classes: &'a mut [u32],
        temp: &'a mut [u32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("temp", temp.len(), super::MAX_CLASSES)?;
        check_below("labels", labels, temp.len())?;
        ArgumentError::check_blank(blank, temp.len())?;
        ArgumentError::check_length("classes", classes.len(), temp.len().min(labels.len() + 1))?;
        Ok(Self { labels, blank: blank as u32, classes, numbers: temp, count: 0 })
    }

    /// Does `worker`'s share. The work is table look-ups, the same on every level.
    pub fn run(&mut self, _level: Level, worker: Worker) {
        const UNSEEN: u32 = u32::MAX;
        // A second run would take the numbers for classes.
        if worker.index() > 0 || self.count > 0 {
            return;
        }
        self.labels.iter().for_each(|&label| self.numbers[label as usize] = UNSEEN);
        (self.numbers[self.blank as usize], self.classes[0], self.count) = (0, self.blank, 1);
        for label in self.labels.iter_mut() {
            let number = &mut self.numbers[*label as usize];
            if *number == UNSEEN {
                (*number, self.classes[self.count]) = (self.count as u32, *label);
                self.count += 1;
            }
            *label = *number;
        }
    }

    /// The classes that were listed, the blank included.
    pub fn count(&self) -> usize {
        self.count
    }
}
