//! xlsx workbooks.

use std::io::{Cursor, Write};

use hueless_table::{Kind, ReadOptions, Table};

use crate::{assert_error_contains, get_values, try_read_table};

/// Builds a workbook from `(name, XML of rows)` pairs. Style 1 is a date and style 2 a time.
pub fn build_workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    build_with_shared_string(sheets, "")
}

fn build_with_shared_string(sheets: &[(&str, &str)], shared: &str) -> Vec<u8> {
    const RELATIONSHIPS_NAMESPACE: &str =
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add_entry = |path: &str, xml: &str| {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let format_relationship = |id: &str, kind: &str, target: &str| {
        format!(
            r#"<Relationship Id="{id}" Type="{RELATIONSHIPS_NAMESPACE}/{kind}" Target="{target}"/>"#
        )
    };
    let (mut sheet_list, mut relationships) = (String::new(), String::new());
    for (name, xml) in sheets {
        let (rows, merged) = xml.split_at(xml.find("<mergeCells>").unwrap_or(xml.len()));
        let path = format!("worksheets/{name}.xml");
        add_entry(
            &format!("xl/{path}"),
            &format!("<worksheet><sheetData>{rows}</sheetData>{merged}</worksheet>"),
        );
        sheet_list += &format!(r#"<sheet name="{name}" r:id="{name}"/>"#);
        relationships += &format_relationship(name, "worksheet", &path);
    }
    add_entry("xl/sharedStrings.xml", &format!("<sst><si><t>{shared}</t></si></sst>"));
    let root = format_relationship("root", "officeDocument", "xl/workbook.xml");
    add_entry("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    add_entry(
        "xl/_rels/workbook.xml.rels",
        &format!("<Relationships>{relationships}</Relationships>"),
    );
    add_entry(
        "xl/workbook.xml",
        &format!(
            r#"<workbook xmlns:r="{RELATIONSHIPS_NAMESPACE}"><sheets>{sheet_list}</sheets></workbook>"#
        ),
    );
    add_entry(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="21"/></cellXfs></styleSheet>"#,
    );
    archive.finish().unwrap().into_inner()
}

pub const NOTES: &str = r#"<row r="1"><c r="A1" t="str"><v>Gauge</v></c></row>"#;
pub const DATA: &str = r#"
<row r="3"><c r="B3" t="str"><v>day</v></c><c r="C3" t="str"><v>at</v></c><c r="D3" t="str"><v>x</v></c></row>
<row r="4"><c r="B4" s="1"><v>45366</v></c><c r="C4" s="2"><v>0.041666666666666664</v></c><c r="D4"><v>1.234</v></c></row>
<row r="5"><c r="B5" s="1"><v>45367</v></c><c r="C5" s="2"><v>0</v></c><c r="D5" t="e"><v>#N/A</v></c></row>
<row r="7"><c r="B7" s="1"><v>45368</v></c><c r="C7" s="2"><v>0.5</v></c></row>"#;

#[test]
fn only_sheet_with_data_is_selected() {
    let table =
        try_read_table(build_workbook(&[("Notes", NOTES), ("Data", &format!("{NOTES}{DATA}"))]))
            .unwrap();
    assert_eq!(table.names(), ["day", "at", "x"]);
    assert_eq!(get_values(&table, "x"), [Some(1.234), None, None]);
    assert_eq!(
        table.times(&[0, 1]).unwrap().values,
        [1_710_464_400.0, 1_710_547_200.0, 1_710_676_800.0]
    );
    assert_eq!(table.format_location(2), "row 7 of sheet \"Data\"");
}

#[test]
fn multiple_data_sheets_require_sheet_option() {
    let file = build_workbook(&[("May", DATA), ("June", &DATA.replace("1.234", "5"))]);
    let read_sheet = |sheet: &str| {
        Table::from_bytes(
            file.clone(),
            &ReadOptions { sheet: Some(sheet.into()), ..ReadOptions::default() },
        )
    };
    for sheet in ["june", "2"] {
        assert_eq!(get_values(&read_sheet(sheet).unwrap(), "x")[0], Some(5.0));
    }
    assert_error_contains(read_sheet("July"), &["July", "\"May\", \"June\""]);
    assert_error_contains(try_read_table(&file[..file.len() / 2]), &["xlsx"]);
    assert_error_contains(try_read_table(file), &["Sheet", "\"May\", \"June\""]);
}

#[test]
fn distant_cell_adds_only_one_row() {
    let corner = r#"<row r="1048576"><c r="NAA1048576" t="str"><v>x</v></c></row>"#;
    assert_eq!(
        try_read_table(build_workbook(&[("Data", &format!("{DATA}{corner}"))]))
            .unwrap()
            .row_count(),
        4
    );
}

/// Builds the XML of a header `a,x` and one row for each of `first_cells`.
fn build_sheet_xml(first_cells: &[&str]) -> String {
    let header = r#"<row><c t="str"><v>a</v></c><c t="str"><v>x</v></c></row>"#;
    let rows = first_cells.iter().map(|cell| format!("<row>{cell}<c><v>1</v></c></row>"));
    header.to_owned() + &rows.collect::<String>()
}

fn read_first_column(xml: &str) -> Vec<String> {
    let table = try_read_table(build_workbook(&[("Data", xml)])).unwrap();
    (0..table.row_count()).map(|row| table.cell(row, 0).into()).collect()
}

#[test]
fn merged_cell_fills_all_its_rows() {
    let rows = build_sheet_xml(&[
        r#"<c t="str"><v>A</v></c>"#,
        "<c/>",
        "<c/>",
        r#"<c t="str"><v>B</v></c>"#,
        "<c/>",
    ]);
    let merged = r#"<mergeCells><mergeCell ref="A2:A3"/><mergeCell ref="A5:A6"/></mergeCells>"#;
    assert_eq!(read_first_column(&(rows + merged)), ["A", "A", "", "B", "B"]);
}

#[test]
fn formula_requires_cached_value() {
    let stored = "<c><f>1+1</f><v>2</v></c>";
    let blank = r#"<c t="str"><f>""</f><v></v></c>"#;
    assert_eq!(read_first_column(&build_sheet_xml(&[stored, blank, stored])), ["2", "", "2"]);
    let table = try_read_table(build_workbook(&[(
        "Data",
        &build_sheet_xml(&["<c><f>1+1</f><v/></c>"; 3]),
    )]))
    .unwrap();
    assert_eq!(table.kind(0), Kind::Number);
    assert_error_contains(table.numbers(0), &["row 2", "formula", "no stored value"]);
    assert_error_contains(table.labels(0), &["no stored value"]);
}

#[test]
fn time_format_is_consistent_across_midnight() {
    let format_serials = |serials: [f64; 2]| {
        let cells = serials.map(|serial| format!(r#"<c s="2"><v>{serial}</v></c>"#));
        read_first_column(&build_sheet_xml(&[&cells[0], &cells[1]]))
    };
    assert_eq!(format_serials([45366.0, 45367.0]), ["2024-03-15", "2024-03-16"]);
    assert_eq!(format_serials([45366.0, 45366.5]), ["2024-03-15 00:00:00", "2024-03-15 12:00:00"]);
    assert_eq!(
        format_serials([45366.5, 45366.99999999999]),
        ["2024-03-15 12:00:00", "2024-03-16 00:00:00"]
    );
    assert_eq!(format_serials([0.75, 1.25]), ["18:00:00", "30:00:00"]);
}

#[test]
fn decompressed_size_is_limited() {
    let read_expanding = |megabytes: usize, reference_count| {
        let rows = build_sheet_xml(&vec![r#"<c t="s"><v>0</v></c>"#; reference_count]);
        try_read_table(build_with_shared_string(&[("Data", &rows)], &"a".repeat(megabytes << 20)))
    };
    assert_eq!(read_expanding(1, 2).unwrap().row_count(), 2);
    assert_error_contains(read_expanding(20, 0), &["decompressed", "limit"]);
    assert_error_contains(read_expanding(1, 600), &["decompressed", "limit"]);
}
