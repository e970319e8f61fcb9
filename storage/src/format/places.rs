//! Sets of places. A place is a message's index in its run, and the last byte of its msgid.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

pub const MAX_PLACES: usize = u128::BITS as usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places(u128);

impl Places {
    pub const NONE: Places = Places(0);
    pub const ALL: Places = Places(u128::MAX);

    /// Empty if `place` is out of range, as one taken from a client's msgid may be.
    pub fn one(place: u8) -> Places {
        Places(1u128.checked_shl(place.into()).unwrap_or(0))
    }

    /// Every place after `place`.
    pub fn after(place: u8) -> Places {
        Places(u128::MAX << place << 1)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn contains(self, place: u8) -> bool {
        self.meets(Places::one(place))
    }

    pub fn meets(self, other: Places) -> bool {
        self.0 & other.0 != 0
    }

    /// The lowest `count` places.
    pub fn first(self, count: usize) -> Places {
        if self.len() <= count { self } else { self.iter().take(count).collect() }
    }

    /// In rising order.
    pub fn iter(self) -> impl Iterator<Item = u8> {
        let mut rest = self.0;
        (0..self.len()).map(move |_| {
            let place = rest.trailing_zeros() as u8;
            rest &= rest - 1;
            place
        })
    }
}

impl FromIterator<u8> for Places {
    fn from_iter<I: IntoIterator<Item = u8>>(places: I) -> Places {
        places.into_iter().map(Places::one).collect()
    }
}

impl FromIterator<Places> for Places {
    fn from_iter<I: IntoIterator<Item = Places>>(sets: I) -> Places {
        sets.into_iter().fold(Places::NONE, BitOr::bitor)
    }
}

impl BitAnd for Places {
    type Output = Places;

    fn bitand(self, other: Places) -> Places {
        Places(self.0 & other.0)
    }
}

impl BitOr for Places {
    type Output = Places;

    fn bitor(self, other: Places) -> Places {
        Places(self.0 | other.0)
    }
}

impl Sub for Places {
    type Output = Places;

    fn sub(self, other: Places) -> Places {
        Places(self.0 & !other.0)
    }
}

impl BitOrAssign for Places {
    fn bitor_assign(&mut self, other: Places) {
        *self = *self | other;
    }
}

impl SubAssign for Places {
    fn sub_assign(&mut self, other: Places) {
        *self = *self - other;
    }
}
