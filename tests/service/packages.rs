//! The tarball and the `.deb`, made of the program under test and unpacked into a scratch directory.

use std::fs::{create_dir, read_to_string};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use super::site::{Serving, Site};
use crate::support::{PASSWORD, Postgres, isolated, repository, run, trials};

pub fn trials() -> Vec<Trial> {
    trials![each_package_serves_the_readme, man_pages_need_a_directory]
}

fn each_package_serves_the_readme() -> Result<()> {
    let site = Site::new()?;
    let mut package = isolated(repository("scripts/package"));
    // A debug build is large, and would take minutes to compress.
    package.arg(env!("CARGO_BIN_EXE_pgaq")).arg(site.path("packages")).env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let made = run(&mut package, b"")?.ok()?;
    let (tarball, deb) = made.trim_end().split_once('\n').context("two packages")?;

    create_dir(site.path("local"))?;
    run(isolated("tar").args(["--strip-components=1", "-xf", tarball, "-C"]).arg(site.path("local")), b"")?.ok()?;
    check(&site.path("local"), "/usr/local/bin/pgaq")?;

    run(isolated("dpkg-deb").args(["--extract", deb]).arg(site.path("root")), b"")?.ok()?;
    check(&site.path("root/usr"), "/usr/bin/pgaq")?;
    let depends = run(isolated("dpkg-deb").args(["--field", deb, "Depends"]), b"")?.ok()?;
    ensure!(depends.contains("libc6 (>=") && depends.contains("libstdc++6"), "{depends}");
    Ok(())
}

/// `prefix` holds a package's files. Once it is really installed, its program is `installed_as`.
fn check(prefix: &Path, installed_as: &str) -> Result<()> {
    let unit = read_to_string(prefix.join("lib/systemd/system/pgaq.service"))?;
    ensure!(unit.contains(&format!("\nExecStart={installed_as} serve\n")), "{unit}");

    let page = run(isolated("zcat").arg(prefix.join("share/man/man1/pgaq-serve.1.gz")), b"")?.ok()?;
    let threads = page.split(".TP").find(|flag| flag.contains("PGAQ_THREADS")).context("--threads in the man page")?;
    ensure!(!threads.contains("[default:"), "the page has this machine's default: {threads}");

    let complete =
        r#"source "$0"; COMP_WORDS=(pgaq serve --tls-c) COMP_CWORD=2; _pgaq pgaq --tls-c serve; echo $COMPREPLY"#;
    let script = prefix.join("share/bash-completion/completions/pgaq");
    let completed = run(isolated("bash").args(["-c", complete]).arg(script), b"")?.ok()?;
    ensure!(completed == "--tls-cert\n", "{completed}");

    let mut serve = isolated(prefix.join("bin/pgaq"));
    serve.args(["serve", "--listen=127.0.0.1:0", "--http=off", "--min-free-disk=0"]);
    let server = Serving::start(serve.current_dir(prefix).env("PGAQ_PASSWORD", PASSWORD))?;
    let readme = read_to_string(prefix.join("share/doc/pgaq/README.md"))?;
    let (example, _) =
        readme.split_once("```sql\n").and_then(|(_, rest)| rest.split_once("```")).context("no example")?;
    let mut psql = server.endpoint.command(Postgres::program("psql"));
    let printed = run(psql.args(["-XAt", "--set=ON_ERROR_STOP=1"]), example.as_bytes())?.ok()?;
    ensure!(printed.contains(r#"eu|2|{"id": 7}"#) && printed.ends_with("COMMIT\n"), "{printed}");
    server.stop().map(drop)
}

fn man_pages_need_a_directory() -> Result<()> {
    Site::new()?.fails("man-pages nowhere", &["cannot write the man pages into nowhere"])
}
