//! The manual's links lead somewhere, and its Rust examples are doctests.

use std::fs;
use std::path::{Path, PathBuf};

/// What the checks need of a Markdown page.
#[derive(Debug, Default)]
struct Page {
    /// The anchor that GitHub gives each heading.
    anchors: Vec<String>,
    /// The target of each link and image.
    links: Vec<String>,
    /// The language tag of each code fence, which may be empty.
    languages: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        Self::parse(&fs::read_to_string(path).unwrap())
    }

    fn parse(text: &str) -> Self {
        let (mut page, mut in_fence) = (Self::default(), false);
        for line in text.lines() {
            if let Some(tag) = line.trim_start().strip_prefix("```") {
                if !in_fence {
                    page.languages.push(tag.split([',', ' ']).next().unwrap().into());
                }
                in_fence = !in_fence;
            } else if !in_fence {
                if let Some(title) = heading(line) {
                    page.add_anchor(title);
                }
                page.add_links(line);
            }
        }
        page
    }

    /// GitHub drops punctuation, and numbers a heading that repeats.
    fn add_anchor(&mut self, title: &str) {
        let mut plain = title.to_lowercase().replace(' ', "-");
        plain.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        let (mut anchor, mut repeats) = (plain.clone(), 0);
        while self.anchors.contains(&anchor) {
            repeats += 1;
            anchor = format!("{plain}-{repeats}");
        }
        self.anchors.push(anchor);
    }

    fn add_links(&mut self, line: &str) {
        // Every second piece is inline code.
        for prose in line.split('`').step_by(2) {
            for rest in prose.split("](").skip(1) {
                self.links.push(rest.split([')', ' ']).next().unwrap().into());
            }
        }
    }
}

fn heading(line: &str) -> Option<&str> {
    line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')
}

/// The root of the checkout. There is none where the test binaries were copied into an emulator.
fn checkout() -> Option<&'static Path> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().filter(|_| tests.exists())
}

/// The READMEs, the changelog, and every page under `docs/`.
fn pages(root: &Path) -> Vec<PathBuf> {
    let outside = ["README.md", "CHANGELOG.md", "python/README.md"].map(|name| root.join(name));
    let (mut pages, mut folders) = (Vec::from(outside), vec![root.join("docs")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }
    pages
}

/// Why `link` on the page at `path` leads nowhere, if it does not.
fn link_fault(path: &Path, link: &str) -> Option<&'static str> {
    if link.contains("://") {
        return None;
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { path.into() } else { path.parent().unwrap().join(file) };
    if !target.exists() {
        return Some("no such file");
    }
    let has_anchor = || Page::read(&target).anchors.iter().any(|known| known == anchor);
    (!anchor.is_empty() && !has_anchor()).then_some("no such heading")
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let Some(root) = checkout() else { return };
    let mut faults = Vec::new();
    for path in pages(root) {
        for link in Page::read(&path).links {
            if let Some(fault) = link_fault(&path, &link) {
                faults.push(format!("{}: {link}: {fault}", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    let Some(root) = checkout() else { return };
    let library = fs::read_to_string(root.join("src/lib.rs")).unwrap();
    for path in pages(root) {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
        let languages = Page::read(&path).languages;
        // Rustdoc would take such a fence for Rust, and GitHub would not.
        assert!(!languages.contains(&String::new()), "{name} has a fence without a language");
        if languages.iter().any(|language| language == "rust") {
            let attribute = format!("#[doc = include_str!(\"../{name}\")]");
            assert!(library.contains(&attribute), "the end of src/lib.rs lacks {attribute}");
        }
    }
}

#[test]
fn code_holds_no_links_or_headings() {
    let page = Page::parse(
        "# Without `std`\n[`a`](a.md#b) `x[0](y)`\n```rust,no_run\n# [c](d)\n```\n## Without std\n",
    );
    assert_eq!(page.anchors, ["without-std", "without-std-1"]);
    assert_eq!(page.links, ["a.md#b"]);
    assert_eq!(page.languages, ["rust"]);
}
