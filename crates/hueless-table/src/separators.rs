//! SIMD search for delimiters, line terminators and quotes, 64 bytes at a time.
//!
//! Cells are too short to amortize a `memchr` call, and a bytewise parser would dominate the read
//! time.

use wide::u8x16;

/// Returns the ascending offsets of `delimiter`, CR, LF and `"` in `text`.
pub(crate) fn find_separators(text: &[u8], delimiter: u8) -> impl Iterator<Item = usize> {
    let (windows, remainder) = text.as_chunks::<64>();
    let mut last_window = [0xff; 64];
    last_window[..remainder.len()].copy_from_slice(remainder);
    let compute_bitmask = move |window: &[u8; 64]| {
        window.as_chunks::<16>().0.iter().rfold(0, |mask, &lane| {
            let equals = |byte| u8x16::from_array(lane).simd_eq(u8x16::splat(byte));
            mask << 16
                | u64::from(
                    (equals(delimiter) | equals(b'\n') | equals(b'\r') | equals(b'"')).to_bitmask(),
                )
        })
    };
    let (mut window_count, mut pending_mask) = (0, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while pending_mask == 0 {
                pending_mask = compute_bitmask(
                    windows
                        .get(window_count)
                        .or((window_count == windows.len()).then_some(&last_window))?,
                );
                window_count += 1;
            }
            let position = 64 * (window_count - 1) + pending_mask.trailing_zeros() as usize;
            pending_mask &= pending_mask - 1;
            Some(position)
        },
    )
}
