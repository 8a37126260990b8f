//! Which partition a key goes to. The service uses Bob Jenkins' lookup3 (`hashlittle2`, seeds 0),
//! folded to 16 bits.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyHash {
    /// As the service does.
    Lookup3,
    /// Over code points, and with a remainder that is never negative.
    Lookup3OfCodePoints,
    Murmur2,
}

/// Each round names the three words by position, and a rotation.
const MIX: [(usize, usize, usize, u32); 6] =
    [(0, 1, 2, 4), (1, 2, 0, 6), (2, 0, 1, 8), (0, 1, 2, 16), (1, 2, 0, 19), (2, 0, 1, 4)];
const FINISH: [(usize, usize, u32); 7] =
    [(2, 1, 14), (0, 2, 11), (1, 0, 25), (2, 1, 16), (0, 2, 4), (1, 0, 14), (2, 1, 24)];

fn hash(key: &[u32]) -> i16 {
    let mut words = [0xDEAD_BEEF_u32.wrapping_add(key.len() as u32); 3];
    let mut blocks = key.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        for (position, &byte) in block.iter().enumerate() {
            words[position / 4] = words[position / 4].wrapping_add(byte << (position % 4 * 8));
        }
        if blocks.peek().is_some() {
            for (x, y, z, rotation) in MIX {
                words[x] = words[x].wrapping_sub(words[z]) ^ words[z].rotate_left(rotation);
                words[z] = words[z].wrapping_add(words[y]);
            }
        } else {
            for (x, y, rotation) in FINISH {
                words[x] = (words[x] ^ words[y]).wrapping_sub(words[y].rotate_left(rotation));
            }
        }
    }
    (words[1] ^ words[2]) as i16
}

impl KeyHash {
    pub fn partition_of(self, key: &str, partitions: u32) -> u32 {
        match self {
            Self::Lookup3 => {
                u32::from(hash(&key.bytes().map(u32::from).collect::<Vec<_>>()).unsigned_abs())
                    % partitions
            }
            Self::Lookup3OfCodePoints => {
                i32::from(hash(&key.chars().map(u32::from).collect::<Vec<_>>()))
                    .rem_euclid(partitions as i32) as u32
            }
            Self::Murmur2 => {
                (murmur2::murmur2(key.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % partitions
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Vector {
        key: String,
        partition_count: u32,
        hash_i16: i16,
        partition: u32,
        python_partition: u32,
    }

    #[test]
    fn matches_the_partition_resolvers_of_the_javascript_and_python_sdks() {
        let recorded = include_str!("../../tests/data/event-hubs-key-hash.csv");
        let vectors: Vec<Vector> = csv::Reader::from_reader(recorded.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
        assert_eq!(vectors.len(), 200);
        for Vector { key, partition_count, hash_i16, partition, python_partition } in vectors {
            assert_eq!(hash(&key.bytes().map(u32::from).collect::<Vec<_>>()), hash_i16, "{key}");
            let found = [KeyHash::Lookup3, KeyHash::Lookup3OfCodePoints]
                .map(|hash| hash.partition_of(&key, partition_count));
            assert_eq!(found, [partition, python_partition], "{key}");
        }
    }
}
