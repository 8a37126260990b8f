//! Where a search keeps its zones. An allocation for each would cost more than computing it.

const PLACE_BITS: u32 = 13;
const BOUNDS_PER_PAGE: usize = 1 << PLACE_BITS;

/// The page in the high bits, and the place on it in the low ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot(u32);

impl Spot {
    pub const NOWHERE: Self = Self(u32::MAX);

    fn split(self) -> (usize, usize) {
        ((self.0 >> PLACE_BITS) as usize, self.0 as usize % BOUNDS_PER_PAGE)
    }
}

#[derive(Default)]
pub struct Shelf {
    /// A zone that is larger than a page has one to itself.
    pages: Vec<Vec<i64>>,
    /// By the side of the zone that was there.
    free: Vec<Vec<Spot>>,
    bytes: usize,
}

impl Shelf {
    pub fn put(&mut self, side: usize, bounds: &[i64]) -> Spot {
        if let Some(spot) = self.free.get_mut(side).and_then(Vec::pop) {
            self.onward_mut(spot)[..bounds.len()].copy_from_slice(bounds);
            return spot;
        }
        if self.pages.last().is_none_or(|page| page.len() + bounds.len() > BOUNDS_PER_PAGE) {
            self.pages.push(Vec::with_capacity(BOUNDS_PER_PAGE));
        }
        let page = self.pages.len() - 1;
        let spot = u32::try_from(page << PLACE_BITS | self.pages[page].len());
        self.pages[page].extend_from_slice(bounds);
        self.bytes += size_of_val(bounds);
        Spot(spot.expect("the shelves of a search hold 512 GB"))
    }

    pub fn vacate(&mut self, side: usize, spot: &mut Spot) {
        self.free.resize_with(self.free.len().max(side + 1), Vec::new);
        self.free[side].push(std::mem::replace(spot, Spot::NOWHERE));
    }

    /// The bounds at the spot, followed by those of other zones.
    #[inline]
    pub fn onward(&self, spot: Spot) -> &[i64] {
        let (page, place) = spot.split();
        &self.pages[page][place..]
    }

    #[inline]
    pub fn onward_mut(&mut self, spot: Spot) -> &mut [i64] {
        let (page, place) = spot.split();
        &mut self.pages[page][place..]
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vacated_spot_is_used_again_and_counted_once() {
        let mut shelf = Shelf::default();
        let (mut first, second) = (shelf.put(2, &[1; 4]), shelf.put(3, &[2; 9]));
        shelf.vacate(2, &mut first);
        let third = shelf.put(2, &[3; 4]);
        assert_eq!(
            (&shelf.onward(second)[..9], &shelf.onward(third)[..4]),
            (&[2; 9][..], &[3; 4][..])
        );
        assert_eq!(shelf.bytes(), (4 + 9) * size_of::<i64>());
    }
}
