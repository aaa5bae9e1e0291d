//! `cargo xtask notices`: the licences of the crates that are compiled into the wheel.

use crate::shell::{capture_stdout, make_cargo_command, workspace_root};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const NOTICES_FILE: &str = "THIRD-PARTY-NOTICES";
const LICENCE_FILE_PREFIXES: [&str; 3] = ["LICEN", "COPYING", "NOTICE"];
const CARGO_TREE_ARGUMENTS: &str = "tree --locked --package hueless-py --target all --edges normal,no-proc-macro --prefix none --format {p}";

/// Returns the licence texts in `crate_directory`, without Apache's if MIT is an alternative to it.
fn read_licences(crate_directory: &Path, spdx_expression: &str) -> Result<Vec<String>> {
    let mut files = BTreeSet::new();
    for entry in crate_directory.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let is_licence = LICENCE_FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if entry.path().is_file() && is_licence {
            files.insert((name, entry.path()));
        }
    }
    if !spdx_expression.contains("AND") && files.iter().any(|(name, _)| name.contains("MIT")) {
        files.retain(|(name, _)| !name.contains("APACHE"));
    }
    let read_text =
        |(_, path)| Ok(std::fs::read_to_string(path)?.replace('\r', "").trim().to_owned());
    files.into_iter().map(read_text).collect()
}

fn generate_notices() -> Result<String> {
    let tree = capture_stdout(&mut make_cargo_command(CARGO_TREE_ARGUMENTS))?;
    let linked_crates = BTreeSet::from_iter(tree.lines().map(|line| line.trim_end_matches(" (*)")));
    let metadata = capture_stdout(&mut make_cargo_command("metadata --locked --format-version 1"))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut crates_by_licence: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for package in metadata["packages"].as_array().context("cargo metadata has no `packages`")? {
        let [name, version, licence, repository, manifest_path] =
            ["name", "version", "license", "repository", "manifest_path"]
                .map(|key| package[key].as_str().unwrap_or_default());
        // `cargo tree` appends a path to workspace crates, so they never match.
        if !linked_crates.contains(format!("{name} v{version}").as_str()) {
            continue;
        }
        let mut texts = read_licences(&Path::new(manifest_path).with_file_name(""), licence)?;
        if texts.is_empty() {
            texts
                .push("These crates ship no licence file. Each is under the licence named.".into());
        }
        let heading = format!("{name} ({licence}) {repository}");
        for text in texts {
            crates_by_licence.entry(text).or_default().push(heading.clone());
        }
    }
    let separator = "=".repeat(80);
    let format_section = |(text, headings): (String, Vec<String>)| {
        format!("\n{separator}\n{}\n{separator}\n\n{text}\n", headings.join("\n"))
    };
    let sections = String::from_iter(crates_by_licence.into_iter().map(format_section));
    Ok(format!(
        "hueless contains these crates. `cargo xtask notices` writes this file.\n{sections}"
    ))
}

pub fn write_notices() -> Result<()> {
    Ok(std::fs::write(workspace_root().join(NOTICES_FILE), generate_notices()?)?)
}

pub fn check_notices() -> Result<()> {
    let actual = std::fs::read_to_string(workspace_root().join(NOTICES_FILE))?.replace('\r', "");
    let is_current = actual == generate_notices()?;
    ensure!(is_current, "{NOTICES_FILE} is out of date; run `cargo xtask notices`");
    Ok(())
}
