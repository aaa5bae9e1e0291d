//! Options that override format detection.

/// Options for reading a file. Unset options are detected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The column names that the caller will request, singly or as comma-separated lists. They
    /// identify the header.
    pub columns: Vec<String>,
    /// Additional missing-value tokens. `-200` also matches `-200.0` and `-200,0`. The token `none`
    /// disables sentinel detection.
    pub na: Vec<String>,
    /// `day-first`, `month-first`, `year-first`, `unix`, `unix-ms`, `unix-us`, `unix-ns`, `excel`,
    /// `number`, or a `strptime` pattern such as `%d/%m/%Y %H:%M`.
    pub time_format: Option<String>,
    /// The worksheet, by name or 1-based position.
    pub sheet: Option<String>,
    /// The text encoding, as a WHATWG label. A byte-order mark overrides it.
    pub encoding: Option<String>,
    /// The cell delimiter. A space matches any run of spaces and tabs.
    pub delimiter: Option<char>,
    /// The 1-based line number of the header.
    pub header_line: Option<usize>,
}
