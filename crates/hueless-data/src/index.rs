//! Index types. A frame omits and reorders its table's rows, so the two indices must not be mixed.

/// Defines a newtype of `usize` that indexes a `typed_index_collections::TiVec`.
#[macro_export]
macro_rules! define_index {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub usize);

        impl From<usize> for $name {
            #[inline]
            fn from(index: usize) -> Self {
                Self(index)
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from(index: $name) -> Self {
                index.0
            }
        }

        impl $name {
            /// Iterates over the indices in `range`.
            #[inline]
            pub fn range(
                range: std::ops::Range<usize>,
            ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
                range.map(Self)
            }
        }
    };
}

define_index! {
    /// The index of a row in a table, in file order.
    pub struct TableRow;
}

define_index! {
    /// The index of a row in a [`Frame`](crate::Frame) or [`Timeline`](crate::Timeline), in order of
    /// series and time.
    pub struct Position;
}
