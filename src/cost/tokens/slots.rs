//! The hash table of a vocabulary, which the build script fills and [`super::vocabulary`] reads.

/// What a slot holds until a token takes it.
pub const EMPTY: u32 = u32::MAX;

/// The slots in which a token may stand, in the order that they are tried. The hash is FNV-1a.
pub fn places(token: &[u8], slots: usize) -> impl Iterator<Item = usize> + use<> {
    let hash = token.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    let first = hash as usize % slots;
    (first..slots).chain(0..first)
}
