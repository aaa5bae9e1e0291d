//! The full text and the fields of errors.

use std::assert_matches;

use hueless_table::{ErrorKind, MAX_COLUMNS, ReadOptions, Table};
use insta::assert_snapshot;

use crate::{read_table, try_read_table};

#[test]
fn cell_error_carries_location_column_and_value() {
    let error = read_table("t,x\n1,4\n2,oops\n3,5\n").numbers(1).unwrap_err();
    assert_snapshot!(error, @r#"line 3, column "x": "oops" is not a number"#);
    assert_matches!(
        error.kind(),
        ErrorKind::InvalidCell { location, column, value, .. }
            if [location, column, value] == ["line 3", "x", "oops"]
    );
}

#[test]
fn option_error_names_option_and_value() {
    let options = ReadOptions { delimiter: Some('§'), ..ReadOptions::default() };
    assert_snapshot!(
        Table::from_bytes("a,b\n1,2\n".into(), &options).unwrap_err(),
        @r#"the delimiter must be one ASCII character other than a quote or a line break, got "§""#
    );
}

#[test]
fn limit_error_names_quantity_and_limit() {
    let error = try_read_table("1,".repeat(MAX_COLUMNS + 1)).unwrap_err();
    assert_snapshot!(error, @"the table exceeds the limit of 10000 columns");
}
