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
    /// A byte for each row, from the top.
    shape: u64,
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
    Sprite { name: "dog", colour: [160, 96, 32], shape: 0x02_87_87_7e_7c_7c_44_44 },
    Sprite { name: "cat", colour: [32, 32, 32], shape: 0x05_87_87_42_7e_7e_42_42 },
    Sprite { name: "bird", colour: [224, 32, 32], shape: 0x00_46_67_3e_fc_7c_10_18 },
    Sprite { name: "robot", colour: [32, 96, 224], shape: 0x18_3c_18_ff_3c_3c_24_66 },
];
const PLACES: [Place; 4] = [
    Place { name: "park", preposition: "in", colour: [96, 160, 96] },
    Place { name: "beach", preposition: "on", colour: [224, 224, 160] },
    Place { name: "street", preposition: "on", colour: [160, 160, 160] },
    Place { name: "kitchen", preposition: "in", colour: [224, 224, 224] },
];

/// A sprite's offset within its region, and its quarter turns.
struct Pose {
    left: usize,
    top: usize,
    turns: usize,
}

const STILL: Pose = Pose { left: 4, top: 4, turns: 0 };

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

    fn pose(self, time: usize) -> Pose {
        match self {
            Self::Jump => Pose { top: [7, 4, 1, 4][time], ..STILL },
            Self::Run => Pose { left: 1 + 2 * time, ..STILL },
            Self::Spin => Pose { turns: time, ..STILL },
        }
    }
}

impl Script {
    pub(super) fn random(generator: &mut Generator) -> Self {
        let sprites = index::sample(generator, SPRITES.len(), 2);
        let actions = [Action::Jump, Action::Run, Action::Spin];
        Self {
            actor: &SPRITES[sprites.index(0)],
            bystander: &SPRITES[sprites.index(1)],
            action: *actions.choose(generator).unwrap_or(&Action::Jump),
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
            self.bystander.paint(&mut frame, regions.index(1), STILL);
            frame
        };
        (0..FRAMES).map(frame).collect()
    }
}

impl Sprite {
    fn paint(&self, frame: &mut Frame, region: usize, Pose { left, top, turns }: Pose) {
        let (left, top) = (region % GRID * CELL + left, region / GRID * CELL + top);
        let rows = self.shape.to_be_bytes();
        let pixels = (0..64).map(|index| (index % 8, index / 8));
        for pixel in pixels.filter(|&(x, y)| rows[y] & (0x80 >> x) != 0) {
            let (x, y) = (0..turns).fold(pixel, |(x, y), _| (7 - y, x));
            frame.pixels[(top + y) * frame.side + left + x] = self.colour;
        }
    }
}
