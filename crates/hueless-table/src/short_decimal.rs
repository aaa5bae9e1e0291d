//! SWAR parser for decimals of up to eight characters.
//!
//! A general parser spends most of its time on branch mispredictions for such numbers. The mantissa
//! and the divisor are both exact, so the single division is correctly rounded.

const BYTE_BROADCAST: u64 = 0x0101_0101_0101_0101;
const POWERS_OF_TEN: [f64; 9] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];

/// Loads the first eight bytes of `text` as a little-endian word, zero-padded.
#[inline]
fn load_word(text: &[u8]) -> u64 {
    let length = text.len().min(8);
    match (text.first_chunk(), text[..length].last_chunk()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low))
                | u64::from(u32::from_le_bytes(high)) << (8 * (length - 4))
        }
        _ => text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Returns the offset of the first `.`, or 8 if the first eight bytes contain none.
#[inline]
pub(crate) fn find_point(text: &[u8]) -> usize {
    let zero_at_points = load_word(text) ^ (BYTE_BROADCAST * u64::from(b'.'));
    let zeros =
        zero_at_points.wrapping_sub(BYTE_BROADCAST) & !zero_at_points & (BYTE_BROADCAST * 0x80);
    zeros.trailing_zeros() as usize / 8
}

/// Parses unsigned digits with at most one point. Returns `None` for any other text.
#[inline]
pub(crate) fn parse(text: &[u8]) -> Option<f64> {
    let point = find_point(text);
    let digit_count = text.len() - usize::from(point < 8);
    if text.len() > 8 || digit_count == 0 {
        return None;
    }
    let integer_mask = !u64::MAX.unbounded_shl(8 * point as u32);
    let word = load_word(text);
    let joined = word & integer_mask | word >> 8 & !integer_mask;
    // Shifting the digits to the high bytes pads them with leading zeros.
    let digits = (joined ^ (BYTE_BROADCAST * u64::from(b'0'))) << (8 * (8 - digit_count));
    if (digits | digits.wrapping_add(BYTE_BROADCAST * 6)) & (BYTE_BROADCAST * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let mantissa = (quads as u32) * 10_000 + (quads >> 32) as u32;
    Some(f64::from(mantissa) / POWERS_OF_TEN[digit_count.saturating_sub(point)])
}
