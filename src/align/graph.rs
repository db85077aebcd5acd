//! A left-to-right graph of states, and the columns that a search keeps them in.

use std::ops::Range;

/// What a state scores at a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sound {
    Class(u32),
    /// Silence, or speech that the text lacks.
    Gap,
    /// A word that cannot be spelled.
    Unspelled,
    /// The time before the first frame and after the last.
    Outside,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub from: u32,
    /// In nats.
    pub cost: f32,
}

#[derive(Clone, Debug)]
pub(super) struct State {
    /// Its place among the graph's sounds. A state without one takes no frame.
    pub sound: Option<u32>,
    edges: Range<u32>,
    /// The last state that is entered from it.
    pub last_user: u32,
    /// No other state has this column until the last user is done.
    pub column: u32,
}

/// Every edge comes from an earlier state. A path runs from the first state to the last.
#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    pub states: Vec<State>,
    edges: Vec<Edge>,
    pub sounds: Vec<Sound>,
    places: Vec<Option<u32>>,
    pub columns: usize,
}

impl Graph {
    /// Adds a state, and gives its number. A token is not entered from its equal, with which it would merge.
    pub(super) fn add(&mut self, sound: Option<Sound>, is_token: bool, edges: &[Edge]) -> u32 {
        let (number, first) = (self.states.len() as u32, self.edges.len() as u32);
        let sound = sound.map(|sound| self.place(sound));
        for &edge in edges {
            let from = &mut self.states[edge.from as usize];
            if !is_token || from.sound != sound {
                from.last_user = number;
                self.edges.push(edge);
            }
        }
        let edges = first..self.edges.len() as u32;
        self.states.push(State { sound, edges, last_user: number, column: 0 });
        number
    }

    fn place(&mut self, sound: Sound) -> u32 {
        let key = match sound {
            Sound::Outside => 0,
            Sound::Gap => 1,
            Sound::Unspelled => 2,
            Sound::Class(class) => class as usize + 3,
        };
        if key >= self.places.len() {
            self.places.resize(key + 1, None);
        }
        *self.places[key].get_or_insert_with(|| {
            self.sounds.push(sound);
            self.sounds.len() as u32 - 1
        })
    }

    /// Gives the states their columns, once all are there.
    pub(super) fn assign_columns(&mut self) {
        let mut busy_until = Vec::<u32>::new();
        for (state, number) in self.states.iter_mut().zip(0..) {
            let column = busy_until.iter().position(|&user| user < number).unwrap_or_else(|| {
                busy_until.push(0);
                busy_until.len() - 1
            });
            (state.column, busy_until[column]) = (column as u32, state.last_user);
        }
        self.columns = busy_until.len();
    }

    pub(super) fn edge_count(&self) -> usize {
        self.edges.len()
    }

    #[inline]
    pub(super) fn edges(&self, state: usize) -> &[Edge] {
        let Range { start, end } = self.states[state].edges;
        &self.edges[start as usize..end as usize]
    }

    pub(super) fn sound(&self, state: usize) -> Option<Sound> {
        self.states[state].sound.map(|place| self.sounds[place as usize])
    }

    /// Whether some state takes whatever is heard.
    pub(super) fn has_fillers(&self) -> bool {
        self.places.iter().take(3).skip(1).any(Option::is_some)
    }
}
