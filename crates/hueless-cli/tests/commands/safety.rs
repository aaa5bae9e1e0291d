//! Invalid input, escaping, and protection of existing files.

use crate::sandbox::*;
use std::process::Stdio;

#[test]
fn invalid_input_exits_with_status_2_and_message() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let model = std::fs::read(sandbox.path("model")).unwrap();
    sandbox.write("short", &model[..model.len() / 2]);
    sandbox.write("sparse.csv", "y,a,b\n1,1,\n2,3,\n4,2,\n3,5,7\n5,4,\n");
    let cases = [
        ("fit absent.csv -y level", "absent.csv"),
        ("fit log.csv -y levle", "\"level\""),
        ("fit log.csv -y level -x level", "both an input and an output"),
        ("fit log.csv -y mode", "line 2"),
        ("fit log.csv -y level --hidden 100000", "limit"),
        ("fit log.csv -y level --order 100000", "limit"),
        ("fit log.csv -y level --hidden -1", "at least 0"),
        ("fit log.csv -y level --decay nan", "decay must be"),
        ("fit log.csv -y level --threads 0", "threads must be in 1..=1024"),
        ("fit log.csv -y level --cycle day", "--time"),
        ("fit log.csv -y level -o nowhere/model", "directory does not exist"),
        ("fit sparse.csv -y y", "\"b\""),
        ("predict model log.csv --level 95", "0.95"),
        ("predict model sparse.csv", "time"),
        ("predict log.csv model", "not a hueless model"),
        ("forecast model log.csv --horizon 0", "horizon"),
        ("curve model -x wind", "flow, heat, mode"),
        ("show short", "truncated"),
        ("show absent", "absent"),
        ("export model --prefix 1st", "prefix"),
    ];
    for (arguments, expected) in cases {
        let message = sandbox.run_expecting_error(arguments);
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}

#[test]
fn outputs_cannot_overwrite_inputs() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    std::fs::hard_link(sandbox.path("log.csv"), sandbox.path("link.csv")).unwrap();
    let read_inputs =
        || ["log.csv", "model"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    let before = read_inputs();
    let commands = [
        "fit log.csv -y level -o ./log.csv",
        "fit log.csv -y level --report link.csv",
        "bound log.csv -y level --report log.csv",
        "predict model log.csv -o link.csv",
        "forecast model log.csv -o model",
        "total model log.csv -o log.csv",
        "curve model -x heat -o model",
        "export model -o model",
    ];
    for arguments in commands {
        sandbox.assert_input_error(arguments, "it is an input");
    }
    sandbox.assert_input_error("fit log.csv -y level -o same --report same", "two outputs");
    let piped = sandbox
        .hueless_command("predict model - -o log.csv")
        .stdin(std::fs::File::open(sandbox.path("log.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!((piped.status.code(), read_inputs()), (Some(2), before));
}

#[test]
fn broken_pipe_is_not_an_error() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    for arguments in [
        "forecast model log.csv",
        "predict model log.csv",
        "show model",
        "export model",
        "completions zsh",
        "forecast model log.csv -o /dev/stdout",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox
            .hueless_command(arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("pipe"),
            "{arguments}: {output:?}"
        );
    }
}

#[test]
fn names_and_cells_are_escaped_in_csv_and_svg() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        generate_log(["<script>", "*/", "@mode", "=1+1"], 300).replace("eco", "-cmd"),
    );
    sandbox.run("fit log.csv -y =1+1 -x <script>,*/,@mode --time time -o model");
    assert_starts_with(&sandbox.run("predict model log.csv"), "time,'=1+1_fit,'=1+1_fit_lo");
    assert_eq!(
        get_column(&sandbox.run("curve model -x @mode"), "'@mode"),
        ["'-cmd", "full", "idle"]
    );
    sandbox.run("curve model -x <script> -o curve.svg");
    let svg = sandbox.read("curve.svg");
    assert!(svg.contains("&lt;script&gt;") && !svg.contains("<script"), "{svg}");
}

#[cfg(target_os = "linux")]
mod writing {
    use crate::sandbox::*;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::Output;

    const NOBODY_ID: u32 = 65534;
    const LINEAR_FIT_COMMAND: &str = "fit log.csv -y level -x heat --method ols --hidden 0";

    fn create_fitted_sandbox() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("{LINEAR_FIT_COMMAND} -o model"));
        sandbox
    }

    /// Runs the shell `script` with `$0` set to the hueless binary.
    fn run_shell(sandbox: &Sandbox, script: &str) -> Output {
        sandbox
            .program_command("sh", "-c")
            .args([script, env!("CARGO_BIN_EXE_hueless")])
            .output()
            .unwrap()
    }

    fn set_mode(sandbox: &Sandbox, name: &str, mode: u32) {
        fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn is_root(sandbox: &Sandbox) -> bool {
        sandbox.path(".").metadata().unwrap().uid() == 0
    }

    #[test]
    fn output_appends_to_open_descriptor() {
        let sandbox = create_fitted_sandbox();
        let table = sandbox.run("total model log.csv");
        symlink("/dev/stdout", sandbox.path("link")).unwrap();
        for redirection in
            ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/3 3>>", "/proc/self/fd/1 >>", "link >>"]
        {
            sandbox.write("log", "before\n");
            let output =
                run_shell(&sandbox, &format!("\"$0\" total model log.csv -o {redirection} log"));
            let log = sandbox.read("log");
            assert!(output.status.success(), "{redirection}: {output:?}");
            assert!(log.starts_with("before\n") && log.contains(&table), "{redirection}: {log}");
        }
        run_shell(&sandbox, "{ echo a; \"$0\" total model log.csv -o /dev/stdout; echo b; } > log");
        assert_eq!(sandbox.read("log"), format!("a\n{table}b\n"));

        let read_only_output =
            run_shell(&sandbox, "\"$0\" total model log.csv -o /dev/fd/3 3< log");
        assert_eq!(read_only_output.status.code(), Some(2));
        assert_eq!(sandbox.read("log"), format!("a\n{table}b\n"));
    }

    #[test]
    fn read_only_file_is_not_replaced() {
        let sandbox = create_fitted_sandbox();
        sandbox.write("kept", "precious");
        set_mode(&sandbox, "kept", 0o444);
        symlink("kept", sandbox.path("link")).unwrap();
        for arguments in [&format!("{LINEAR_FIT_COMMAND} --report kept"), "export model -o link"] {
            sandbox.assert_input_error(arguments, "read-only");
        }
        // The Python package saves this way, without calling `check_writable` first.
        let model = hueless::Model::load(sandbox.path("model")).unwrap();
        assert_contains(&model.save(sandbox.path("kept")).unwrap_err().to_string(), "read-only");
        assert_eq!(sandbox.read("kept"), "precious");
    }

    #[test]
    fn replaced_file_keeps_mode_and_owner() {
        let sandbox = create_fitted_sandbox();
        sandbox.write("private", "old");
        set_mode(&sandbox, "private", 0o640);
        if is_root(&sandbox) {
            chown(sandbox.path("private"), Some(NOBODY_ID), Some(NOBODY_ID)).unwrap();
        }
        let get_access = || {
            let metadata = sandbox.path("private").metadata().unwrap();
            (metadata.mode(), metadata.uid(), metadata.gid())
        };
        let before = get_access();
        sandbox.run("export model -o private");
        assert_eq!((get_access(), sandbox.read("private")), (before, sandbox.run("export model")));
    }

    #[test]
    fn dangling_symlinks_are_followed() {
        let sandbox = create_fitted_sandbox();
        fs::create_dir(sandbox.path("directory")).unwrap();
        let links = [
            ("first", "directory/second"),
            ("directory/second", "model.c"),
            ("lost", "nowhere/model.c"),
            ("loop", "loop"),
            ("twin", "page"),
        ];
        for (link, target) in links {
            symlink(target, sandbox.path(link)).unwrap();
        }
        sandbox.run("export model -o first");
        assert_eq!(sandbox.read("directory/model.c"), sandbox.run("export model"));
        sandbox.assert_input_error("export model -o lost", "directory does not exist");
        sandbox.assert_input_error("export model -o loop", "form a loop");
        sandbox.assert_input_error(
            &format!("{LINEAR_FIT_COMMAND} -o twin --report page"),
            "two outputs",
        );
        for (link, _) in links {
            assert!(sandbox.path(link).is_symlink(), "{link}");
        }
    }

    #[test]
    fn interrupted_write_leaves_no_partial_file() {
        let sandbox = create_fitted_sandbox();
        sandbox.write("old.csv", "old");
        let count_entries = || fs::read_dir(sandbox.path(".")).unwrap().count();
        let before = count_entries();
        for name in ["old.csv", "new.csv"] {
            // Exceeding the file size limit raises SIGXFSZ during the write.
            let limits = "ulimit -c 0; ulimit -f 8";
            let script = format!("{limits}; exec \"$0\" predict model log.csv -o {name}");
            let output = run_shell(&sandbox, &script);
            assert!(output.status.signal().is_some(), "{output:?}");
        }
        assert_eq!((count_entries(), sandbox.read("old.csv").as_str()), (before, "old"));
    }

    #[test]
    fn output_paths_are_checked_before_reading_data() {
        let sandbox = Sandbox::new();
        // Root bypasses permissions, so the test runs as another user, with an accessible binary.
        let output = run_shell(&sandbox, "cp \"$0\" hueless && mkdir locked open");
        assert!(output.status.success(), "{output:?}");
        sandbox.write("open/theirs", "precious");
        for (name, mode) in [(".", 0o755), ("hueless", 0o755), ("locked", 0o555), ("open", 0o777)] {
            set_mode(&sandbox, name, mode);
        }
        // Only the group may write, and the test user is either the owner or not in the group.
        set_mode(&sandbox, "open/theirs", 0o464);
        let cases = [
            ("fit absent.csv -y level -o locked/model", "in its directory"),
            ("fit absent.csv -y level --report locked/page", "in its directory"),
            ("bound absent.csv -y level --report locked/page", "in its directory"),
            ("predict absent absent.csv -o locked/table", "in its directory"),
            ("demo --out locked", "in its directory"),
            ("fit absent.csv -y level -o open/theirs", "denied"),
            ("fit absent.csv -y level -o open/new/", "it is a directory"),
            (&format!("fit absent.csv -y level -o open/{}", "long".repeat(70)), "too long"),
        ];
        for (arguments, expected) in cases {
            let mut command = sandbox.program_command(sandbox.path("hueless"), arguments);
            if is_root(&sandbox) {
                command.uid(NOBODY_ID).gid(NOBODY_ID);
            }
            let output = command.output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.code() == Some(2) && message.contains(expected),
                "{arguments}: {message}"
            );
        }
    }
}
