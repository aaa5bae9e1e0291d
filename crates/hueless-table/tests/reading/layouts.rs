//! Layout detection: delimiters, titles, units, footers and malformed rows.

use std::assert_matches;
use std::error::Error as _;
use std::io;

use hueless_table::{ErrorKind, Kind, MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions, Table};

use crate::{
    assert_error_contains, assert_first_warning, get_values, read_table, read_with_columns,
    try_read_table,
};

const HEADER: &str = "day,flow,level\n";
const BODY: &str = "2024-01-13,1.5,10\n2024-01-14,-2.25,20\n2024-01-15,3,40\n";

#[track_caller]
fn assert_reads_as_clean(file: impl Into<Vec<u8>>) {
    let file = file.into();
    let text = String::from_utf8_lossy(&file).into_owned();
    let table = read_with_columns("flow", file).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(table.names(), ["day", "flow", "level"], "{text:?}");
    assert_eq!(table.row_count(), 3, "{text:?}");
    assert_eq!(get_values(&table, "flow"), [1.5, -2.25, 3.0].map(Some), "{text:?}");
    assert_eq!(get_values(&table, "level"), [10.0, 20.0, 40.0].map(Some), "{text:?}");
    assert_eq!(table.cell(2, 0), "2024-01-15", "{text:?}");
}

#[test]
fn delimiters_and_line_endings_are_detected() {
    let clean = format!("{HEADER}{BODY}");
    for delimiter in [",", ";", "\t", "|", " ", "   ", " \t", ", ", " ; "] {
        for line_ending in ["\n", "\r\n", "\r", " \n", "\n\n"] {
            let file = clean.replace(',', delimiter).replace('\n', line_ending);
            assert_reads_as_clean(file.trim_end());
            if !delimiter.contains(',') {
                assert_reads_as_clean(file.replace('.', ","));
            }
            assert_reads_as_clean(file);
        }
    }
    assert_reads_as_clean(format!("sep=:\n{}", clean.replace(',', ":")));
    assert_reads_as_clean(clean.replace('\n', ",,\n") + ",,,,\n,,,,\n\x1a");
    assert_reads_as_clean(format!("{HEADER}{}", BODY.replace('\n', ",\n")));
    assert_reads_as_clean(clean.lines().map(|line| format!(",{line}\n")).collect::<String>());
    assert_reads_as_clean(clean.replace(',', ",,"));
}

#[test]
fn byte_order_mark_selects_encoding() {
    let with_bom = format!("\u{feff}{HEADER}{BODY}");
    assert_reads_as_clean(with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_reads_as_clean(with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    assert_reads_as_clean(with_bom);
    let latin = try_read_table(&b"t,air \xb0C\n1,2\n"[..]).unwrap();
    assert_error_contains(latin.find("air °C"), &["did you mean", "Encoding"]);
}

#[test]
fn titles_and_comments_are_skipped() {
    for preamble in [
        "River gauge\n",
        "River gauge, north bank; 2024\n\n",
        "River gauge,,\n,,\n",
        "Site,Leeds\nHeight,12\nExported,2024-02-01\n",
        "Site:,Leeds,\nHeight:,12,\n\n",
        "a,b,c\n\n",
        "# a \"comment, with, commas\n#another\n",
        ",River,\n",
        "Title\nSubtitle\nOwner\nPlace\nNotes\nMore notes\nStill more\n",
    ] {
        assert_reads_as_clean(format!("{preamble}{HEADER}{BODY}"));
    }
    assert_reads_as_clean(format!("# {HEADER}{BODY}"));
    assert_reads_as_clean(format!("# {HEADER}{BODY}").replace(',', " "));
    assert_reads_as_clean(format!("{HEADER}{}", BODY.replace("10\n", "10\n# pump off, 2 h\n,,\n")));
}

#[test]
fn unit_rows_are_skipped() {
    for extra_lines in [
        ",m³/s,cm\n",
        "[UTC],[l/s],[1]\n",
        ",-,-\n",
        "TS,cusec,furlong\n,Avg,Smp\n",
        "---,---,---\n",
        ",,mm\n",
    ] {
        assert_reads_as_clean(format!("{HEADER}{extra_lines}{BODY}"));
    }
    assert_reads_as_clean(format!(
        "TOA5,Station,CR1000,1234,Std,CPU,99,Hourly\n{HEADER}TS,l/s,cm\n,Avg,Smp\n{BODY}"
    ));
    assert_first_warning(&read_table(&format!("{HEADER},l/s,cm\n{BODY}")), "line 2");
    assert_eq!(read_with_columns("v", "t,v\ns,m/s\n1,2\n2,3\n").unwrap().names(), ["t", "v"]);
    assert_eq!(
        read_with_columns("flow", "Site,Leeds\ntime,flow\n1,2\n2,3\n").unwrap().names(),
        ["time", "flow"]
    );
}

#[test]
fn footers_are_skipped() {
    for extra_lines in [
        "Total,2.25,70\n",
        "\nMean,0.75,23.3\nMax,3,40\n",
        ",2.25,70\n",
        "Source: the agency\n",
        "End,,\n",
        "(3 rows)\n",
        "3 rows selected.\n",
    ] {
        let file = format!("{HEADER}{BODY}{extra_lines}");
        assert_eq!(
            read_table(&file).warnings().len(),
            extra_lines.trim().lines().count(),
            "{extra_lines}"
        );
        assert_reads_as_clean(file);
    }
    assert_eq!(read_table("site,y\na,1\nb,2\nTotal,3\n").row_count(), 2);
    assert_eq!(read_table("site,y\nTotal,1\nb,2\nTotal,3\n").row_count(), 3);
    assert_eq!(read_table("site,y\na,1\nb,2\nMax,3\n").row_count(), 3);
    assert_eq!(read_table("site,y\na,1\nb,2\nsouth bank,\n").row_count(), 3);
    assert_eq!(read_table(&format!("{HEADER}{BODY},7,8\n2024-01-17,,\n")).row_count(), 5);
}

#[test]
fn malformed_data_rows_are_not_skipped() {
    for (file, line) in [
        ("t,x\n1,oops\n2,5\n3,6\n", "line 2"),
        ("t,x\n1,4\n2,5\n3,oops\n", "line 4"),
        ("s,x\na,oops\nb,5\nc,6\n", "line 2"),
        ("t,x,y\n1,ERR,ERR\n2,5,6\n3,6,7\n", "line 2"),
        ("t,x,y\n1,ERR,LOW\n2,5,6\n3,6,7\n", "line 2"),
        ("x\n1\n2\noops\n", "line 4"),
        ("x,y\n1,2\n3,4\nbad value,\n5,6\n", "line 4"),
        ("t,x\n1,2\nx,t\n3,4\n5,6\n", "line 3"),
    ] {
        let table = read_with_columns("x", file).unwrap();
        assert_error_contains(table.numbers(table.find("x").unwrap()), &[line]);
    }
    assert_eq!(
        get_values(&read_table("t,x,y\n1,,\n2,NA,\n3,4,5\n4,5,6\n"), "x"),
        [None, None, Some(4.0), Some(5.0)]
    );
    assert_eq!(
        get_values(&read_table("x,y\nNA,NA\n#N/A,1\n4,5\n5,6\n"), "y"),
        [None, Some(1.0), Some(5.0), Some(6.0)]
    );
    assert_eq!(get_values(&read_table("x,y\n-,-\n4,5\n-,6\n"), "y"), [None, Some(5.0), Some(6.0)]);
}

#[test]
fn row_names_and_index_columns_are_detected() {
    let number_rows = |first: usize| -> String {
        BODY.lines().zip(first..).map(|(line, number)| format!("{number},{line}\n")).collect()
    };
    assert_reads_as_clean(format!(",{HEADER}{}", number_rows(0)));
    assert_reads_as_clean(format!("Unnamed: 0,{HEADER}{}", number_rows(0)));
    assert_reads_as_clean(format!("{HEADER}{}", number_rows(1)));
    assert_reads_as_clean(format!("{HEADER}{}", number_rows(1)).replace(',', " "));

    let filtered = read_table(&format!(",{HEADER}{}", number_rows(1990)));
    assert_eq!((filtered.kind(0), get_values(&filtered, "column1")[0]), (Kind::Text, Some(1990.0)));
    let named = read_table("\"x\" \"y\"\n\"Ford T\" 1.5 2\n\"Fiat\" 3 4\n");
    assert_eq!((named.cell(0, 0), get_values(&named, "x")[0]), ("Ford T".into(), Some(1.5)));
    assert_eq!(read_table(",x\n2024-01-01,1\n2024-01-02,2\n").kind(0), Kind::Time);
}

#[test]
fn numeric_and_absent_headers_are_detected() {
    let headerless = read_table("1.5 2\n3 4\n");
    assert_eq!(get_values(&headerless, "column2"), [Some(2.0), Some(4.0)]);
    assert_first_warning(&headerless, "no header");
    assert_eq!(read_table("time,400,410\n1,0.5,0.6\n2,0.7,0.8\n").names(), ["time", "400", "410"]);
    assert_eq!(
        read_with_columns("400", "id,400,410\na,0.5,0.6\nb,0.7,0.8\n").unwrap().names(),
        ["id", "400", "410"]
    );
    assert_eq!(read_with_columns("1", ",0,1\n0,0.5,0.6\n1,0.7,0.8\n").unwrap().names(), ["0", "1"]);
    assert_eq!(
        read_table("#,<script>,=1+1,\"a\nb\"\n1,2,3,4\n").names(),
        ["#", "<script>", "=1+1", "a b"]
    );
    assert_eq!(read_table("a,b\nx,y\nz,w\n").row_count(), 2);
    assert_eq!(
        read_with_columns("y", "Height,12\n\nsite,y\na,1\nb,2\n").unwrap().names(),
        ["site", "y"]
    );
    assert_eq!(read_table("air temp\tsoil temp\n1\t2\n").names(), ["air temp", "soil temp"]);
    assert_eq!(read_table("t,y\n1,\n").row_count(), 1);
    assert_eq!(read_table("day, y\n2024-01-13, 1\n").names(), ["day", "y"]);
}

#[test]
fn single_column_file_is_not_split() {
    assert_eq!(
        get_values(&read_table("flow rate\n1,5\n2,25\n3\n"), "flow rate"),
        [1.5, 2.25, 3.0].map(Some)
    );
    assert_eq!(
        read_table("local time\n2024-01-13 10:00\n2024-01-13 11:00\n").names(),
        ["local time"]
    );
    assert_eq!(read_table("a,b\n1,5\n2,25\n").names(), ["a", "b"]);
}

#[test]
fn quoted_cells_are_parsed() {
    let table = read_table("id, note, x\n1, \"a, \"\"b\"\"\nc\", 2\n2,5\" pipe,3\n");
    assert_eq!([table.cell(0, 1), table.cell(1, 1)], ["a, \"b\"\nc", "5\" pipe"]);
    assert_eq!(table.format_location(1), "line 4");
    assert_error_contains(try_read_table("a,b\n1,2\n3,\"x\n4,y\n"), &["line 3", "quote"]);
    assert_error_contains(try_read_table("a,b\n1,2\n3,\"x\n4,y\n5,\"z\n"), &["line 3", "quote"]);
}

#[test]
fn ragged_rows_are_rejected() {
    assert_error_contains(
        try_read_table("t,x,y\n1,2,3\n2,4\n3,5,6\n"),
        &["line 3", "2 cells", "3 columns"],
    );
    assert_error_contains(try_read_table("t,x,y\n1,2,3\n2,4,5\n3,5"), &["line 4"]);
    assert_error_contains(try_read_table("t,x\n1,2\n2,4,5\n3,5\n"), &["line 3", "3 cells"]);
    assert_error_contains(try_read_table("t,x\n1,2,5\n2,4,5\n3,5,1\n"), &["line 2", "3 cells"]);
    assert_error_contains(try_read_table("t,x,\n1,2,\n2,4,5,\n3,5,\n"), &["line 3"]);
    assert_error_contains(
        try_read_table("t x\n2024-01-01 10:00 1.5\n2024-01-01 11:00 2.5\n"),
        &["line 2"],
    );
    assert_error_contains(try_read_table("t x y\n1 2 3\n2   4\n3 5 6\n"), &["line 3", "NA"]);
    assert_eq!(read_table("t,x,note\n1,2\n2,4,wet\n3,5\n").cell(1, 2), "wet");
    assert_eq!(
        get_values(&read_table("t,x,y\n1,2,3\n2,4,5\n3,5\n4,6\n"), "y"),
        [Some(3.0), Some(5.0), None, None]
    );
    assert_error_contains(try_read_table("t,x,y\n1,2,3\n2,4\n3,4,5\n4,5\n5,6\n"), &["line 3"]);
}

#[test]
fn line_numbers_are_correct_across_batches() {
    let row_count = 150_000;
    let body: String =
        (0..row_count).map(|row| format!("{row},\"é{row}\r\n1,2 and more\",{row}.5\r\n")).collect();
    let table = read_table(&format!("t,note,x\r\n{body}"));
    assert!(
        get_values(&table, "x").into_iter().eq((0..row_count).map(|row| Some(row as f64 + 0.5)))
    );
    assert_eq!(table.format_location(row_count - 1), format!("line {}", 2 * row_count));
    assert_eq!(table.labels(1).unwrap().levels.len(), row_count);
}

#[test]
fn column_lookup_matches_or_suggests_names() {
    let table = read_table("Wind Speed,T,t,Rh,RH,x,x\n1,2,3,4,5,6,7\n");
    assert_eq!([" wind speed ", "T", "t"].map(|name| table.find(name).unwrap()), [0, 1, 2]);
    assert_error_contains(table.find("wind_sped"), &["did you mean \"Wind Speed\""]);
    assert_error_contains(table.find("rh"), &["\"Rh\"", "\"RH\""]);
    assert_error_contains(table.find("x"), &["2 columns"]);
}

#[test]
fn unsupported_input_is_rejected() {
    assert_error_contains(try_read_table(" \n"), &["empty"]);
    assert_error_contains(try_read_table(HEADER), &["no rows"]);
    assert_error_contains(try_read_table([0x1f, 0x8b, 8]), &["gzip"]);
    assert_error_contains(try_read_table([0, 1, 2, 3]), &["not UTF-8 text"]);
    assert_error_contains(try_read_table("1,".repeat(MAX_COLUMNS + 1)), &["columns", "limit"]);
    assert_error_contains(try_read_table("1".repeat(MAX_LINE_BYTES + 1)), &["line 1", "limit"]);
}

#[test]
fn io_error_keeps_kind_and_source() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("flow.csv");
    let open = || Table::read(&path, &ReadOptions::default());
    let error = open().unwrap_err();
    assert_eq!(error.io_kind(), Some(io::ErrorKind::NotFound));
    assert_matches!(error.source().and_then(|source| source.downcast_ref::<io::Error>()), Some(_));
    assert_error_contains(open(), &["flow.csv"]);
    std::fs::write(&path, HEADER).unwrap();
    let error = open().unwrap_err();
    assert_eq!(error.io_kind(), None);
    assert_matches!(error.kind(), ErrorKind::InvalidFormat(_));
    std::fs::write(&path, format!("{HEADER}{BODY}")).unwrap();
    assert_eq!(open().unwrap().row_count(), 3);
}
