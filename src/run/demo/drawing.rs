//! Draws a clip: two sprites in a place, of which one moves.

use base::random::Generator;
use rand::Rng;
use rand::seq::{IndexedRandom, index};

use crate::encoders::pixels::{FRAMES, Frame, GRID, SIDE};

/// The side of a region, in pixels. A sprite's is 8.
const CELL: usize = SIDE / GRID;
const NOISE: i8 = 12;

pub(super) struct Sprite {
    pub(super) name: &'static str,
    colour: [u8; 3],
    /// A byte for each row.
    shape: [u8; 8],
}

pub(super) struct Place {
    pub(super) name: &'static str,
    pub(super) preposition: &'static str,
    colour: [u8; 3],
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Jump,
    Run,
    Spin,
}

const SPRITES: [Sprite; 4] = [
    Sprite {
        name: "dog",
        colour: [160, 96, 32],
        shape: [0x02, 0x87, 0x87, 0x7e, 0x7c, 0x7c, 0x44, 0x44],
    },
    Sprite {
        name: "cat",
        colour: [32, 32, 32],
        shape: [0x05, 0x87, 0x87, 0x42, 0x7e, 0x7e, 0x42, 0x42],
    },
    Sprite {
        name: "bird",
        colour: [224, 32, 32],
        shape: [0x00, 0x46, 0x67, 0x3e, 0xfc, 0x7c, 0x10, 0x18],
    },
    Sprite {
        name: "robot",
        colour: [32, 96, 224],
        shape: [0x18, 0x3c, 0x18, 0xff, 0x3c, 0x3c, 0x24, 0x66],
    },
];
const PLACES: [Place; 4] = [
    Place { name: "park", preposition: "in", colour: [96, 160, 96] },
    Place { name: "beach", preposition: "on", colour: [224, 224, 160] },
    Place { name: "street", preposition: "on", colour: [160, 160, 160] },
    Place { name: "kitchen", preposition: "in", colour: [224, 224, 224] },
];

/// What a clip shows.
pub(super) struct Script {
    pub(super) actor: &'static Sprite,
    pub(super) bystander: &'static Sprite,
    pub(super) action: Action,
    pub(super) place: &'static Place,
}

impl Action {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Jump => "jump",
            Self::Run => "run",
            Self::Spin => "spin",
        }
    }

    /// The sprite's left and top within its region, and its quarter turns.
    fn pose(self, time: usize) -> (usize, usize, usize) {
        match self {
            Self::Jump => (4, [7, 4, 1, 4][time], 0),
            Self::Run => (1 + 2 * time, 4, 0),
            Self::Spin => (4, 4, time),
        }
    }
}

impl Script {
    pub(super) fn random(generator: &mut Generator) -> Self {
        let sprites = index::sample(generator, SPRITES.len(), 2);
        Self {
            actor: &SPRITES[sprites.index(0)],
            bystander: &SPRITES[sprites.index(1)],
            action: *[Action::Jump, Action::Run, Action::Spin]
                .choose(generator)
                .unwrap_or(&Action::Jump),
            place: &PLACES[generator.random_range(0..PLACES.len())],
        }
    }

    pub(super) fn frames(&self, generator: &mut Generator) -> Vec<Frame> {
        let mut frames = self.clean_frames(generator);
        for value in frames.iter_mut().flat_map(|frame| frame.pixels.as_flattened_mut()) {
            *value = value.saturating_add_signed(generator.random_range(-NOISE..=NOISE));
        }
        frames
    }

    pub(super) fn clean_frames(&self, generator: &mut Generator) -> Vec<Frame> {
        let regions = index::sample(generator, GRID * GRID, 2);
        let frame = |time: usize| {
            let mut frame = Frame { side: SIDE, pixels: vec![self.place.colour; SIDE * SIDE] };
            self.actor.paint(&mut frame, regions.index(0), self.action.pose(time));
            self.bystander.paint(&mut frame, regions.index(1), (4, 4, 0));
            frame
        };
        (0..FRAMES).map(frame).collect()
    }
}

impl Sprite {
    fn paint(&self, frame: &mut Frame, region: usize, (left, top, turns): (usize, usize, usize)) {
        let (left, top) = (region % GRID * CELL + left, region / GRID * CELL + top);
        let filled = (0..64)
            .map(|index| (index % 8, index / 8))
            .filter(|&(x, y)| self.shape[y] & (0x80 >> x) != 0);
        for place in filled {
            let (x, y) = (0..turns).fold(place, |(x, y), _| (7 - y, x));
            frame.pixels[(top + y) * frame.side + left + x] = self.colour;
        }
    }
}
