"""Each language's translation equals the Python that means the same."""

import ast
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pycontext.linter.discovery import Patterns, find_files
from pycontext.linter.languages.parsing import Parsed, code_of
from pycontext.linter.languages.syntax import Declaration, Import
from pycontext.linter.languages.trees import Function
from pycontext.linter.source import ParseError, SourceFile

# A suffix and some source, then `=>` and the Python. `S_` stands for `$`, and `S_0` is a temporary.
TRANSLATIONS = r"""
.go
import (o "x/go-openai"; "x/anthropic-sdk-go"; "x/openai-go/v2"; "x/yaml.v3"; . "strings")
=>
use("x/go-openai", o=""); use("x/anthropic-sdk-go", anthropic=""); use("x/openai-go/v2", openai="")
use("x/yaml.v3", yaml=""); use("strings", all="*")

.go
func (d *Desk) Note(b *strings.Builder, more ...string) (out []Slip, err error) { d.n++; return }
type Desk struct { *base.Shop; n, m int; gear map[string]*Tool }
type Tool interface { Name() string }
func (Far) Get() {}
=>
class Desk(base.Shop):
    def Note(self, b: S_buffer, *more: str) -> list[Slip]:
        out = []; self.n += 1; return out
    n: int; m: int; gear: S_map[Tool]
class Tool: pass
class Far:
    def Get(self): pass

.go
var a = []*m.Msg{{Role: "user"}, other}
var b, c = map[string]Tool{"k": {1}}, &Req{Tools: x.([]Tool)}
var d []string
var e strings.Builder
var f Desk
var g *Desk
var h = make(map[string]int, 4)
=>
a = [m.Msg(Role="user"), other]
b, c = S_map({"k": Tool(1)}), Req(Tools=x)
d = []; e = ""; f = Desk(); g = None; h = S_map({})

.go
func f() (string, error) {
    a, err := load()
    if err != nil { return "", err }
    if v, ok := m[a]; ok { return v, nil }
    x, y := pair()
    return "", errors.New("none")
}
=>
def f() -> str:
    a = load()
    if err != None: raise ""
    v = m[a]; ok = v
    if ok: return v
    x, y = pair()
    raise errors.New("none")

.go
func f() {
    for k, v := range m { xs = append(xs, k, v) }
    for _, v := range xs { all = append(all, v...) }
    for k := range m { delete(m, k) }
    for i := 0; i < n; i++ { break }
    ys := append(head, xs[len(xs)-4:]...)
    zs := make([]T, len(xs)); zs[i] = y
    sort.Slice(xs, less)
    use(strings.Join(slices.Sorted(maps.Keys(m)), ","))
}
=>
def f():
    for k, v in m.items(): xs.append(k); xs.append(v)
    for v in xs: all.extend(v)
    for k in m: del m[k]
    i = 0
    while i < n: break; i += 1
    ys = [*head, *xs[len(xs) - 4:]]
    zs = []; zs.append(y)
    xs.sort()
    use(sorted(m.keys()).join(","))

.go
func f() string {
    b.WriteString(`a\n`)
    _, _ = fmt.Fprintf(&b, "%5.1f%% of %s\n" + "%[1]v", x, y)
    fmt.Fprintln(&b, x)
    b.WriteString(fmt.Sprintf(form, x))
    switch mode { default: c(); case 1, 2: a(); break }
    switch { case x > 1: a() }
    return b.String()
}
=>
def f() -> str:
    b += "a\\n"; b += f"{x}% of {y}\n{x}"; b += f"{x}\n"; b += form % (x,)
    if mode == 1 or mode == 2: a()
    else: c()
    if x > 1: a()
    return b

.rs
use crate::a::{b::{self, c as d}, e::*};
mod near;
const RULES: &str = "a \
    b";
static TEXT: LazyLock<String> = LazyLock::new(|| include_str!("p.md").to_string());
#[cfg(test)]
mod tests { fn a() {} }
#[tokio::test]
async fn b() {}
=>
use("crate::a", b="b"); use("crate::a::b", d="c"); use("crate::a::e", all="*")
use("self::near", near="")
RULES = "a b"; TEXT = read_file("p.md")

.rs
struct Desk { tools: Arc<Mutex<HashMap<String, Box<dyn Tool>>>>, log: Option<Vec<Slip>> }
enum Mode { Plan, Act(u8) }
impl Desk { fn new(n: &str) -> Result<Self> { Ok(Self { n, log: Vec::new(), ..base }) } }
impl a::Shop for Desk { fn add(&self, out: &mut String, (a, _): P) { out.push_str(a); } }
=>
class Desk(a.Shop):
    tools: S_hashed[Tool]; log: list[Slip]
    @staticmethod
    def new(n: str) -> Desk: return Desk(n=n, log=[], **base)
    def add(self, out: S_buffer, S_2: P): a, _ = S_2; out += a
class Mode: Plan = "Plan"

.rs
fn f() -> Value {
    let mut s = String::new();
    s.push(c); v.push(c); info!("{s}");
    writeln!(s, "{{{}}} {n:>4} {k}", a.b(1, 2), k = x.len()).unwrap();
    let mut all = self.log.lock().await.clone();
    json!({"a": [null, {"b": vec![-1, y?]}], key: m.iter().collect::<HashMap<_, _>>()})
}
=>
def f() -> Value:
    s = ""; s += c; v.push(c)
    s += f"{{{a.b(1, 2)}}} {n} {len(x)}\n"
    all = self.log.copy()
    return {"a": [None, {"b": [-1, y]}], key: S_hashed(m)}

.rs
fn f() -> Result<u8> {
    let a = if c { 1 } else { 2 };
    let b = match m { Mode::Plan | Mode::Ask => 1, Mode::Act(n) => { g(); n } };
    let Some(d) = e else { bail!("no") };
    while let Some(x) = rx.recv().await { if x.is_empty() { return Err(x); } }
    if let Some(Slip { id, .. }) = slip { Ok(id) } else { Ok(0) }
}
=>
def f() -> u8:
    a = 1 if c else 2
    if m == Mode.Plan or m == Mode.Ask: S_0 = 1
    else: n = m; g(); S_0 = n
    b = S_0
    if not e: raise
    d = e
    while True:
        S_0 = rx.recv()
        if not S_0: break
        x = S_0
        if not x: raise x
    if isinstance(slip, Slip): ({"id": id}); return id
    else: return 0

.rs
fn f() {
    let a = &h[h.len().saturating_sub(8)..];
    let b: BTreeSet<_> = m.keys().cloned().collect();
    let c = h.iter().rev().filter_map(word).take(3).collect::<Vec<_>>().join("\n");
    let d = note.as_ref().map(word).unwrap_or_else(|| plain());
    h.drain(..2);
    tokio::select! { r = ask(h) => { keep(r); } _ = stop() => return, }
}
=>
def f():
    a = h[len(h) - 8:]
    b = sorted(m.keys())
    c = h.reverse().map(word)[:3].join("\n")
    d = word(note) or plain()
    del h[:2]
    if unknown(): r = ask(h); keep(r); S_0 = None
    elif unknown(): _ = stop(); return

.ts
interface Bench extends Base<T> { thread?: import("a").Msg[]; run(): void }
type Options = Shared & { by: Record<string, Tool> | undefined };
type Word = "a" | "b";
@shop() export class Desk extends Shop implements Open {
  private log: Readonly<Slip[]>;
  @traced static async make(a: Partial<x.Y>, ...rest: string[]): Promise<Desk> {}
}
=>
class Bench(Base): thread: list[require("a").Msg]
class Options(Shared): by: dict[Tool]
@shop()
class Desk(Shop, Open):
    log: list[Slip]
    @traced
    @staticmethod
    def make(a: x.Y, *rest: str) -> Desk: pass

.ts
const a = await import("x"), b = "R&D: import('x').T[]" as import("x").T[];
switch (mode) { case "a": case "b": f(); break; default: g() }
namespace N { export enum E { A = "a" } }
=>
a = require("x"); b = "R&D: import('x').T[]"
if mode == "a" or mode == "b": f()
else: g()
class E: A = "a"
N = {"E": E}
"""
PAIRS = [
    (*source.split("\n", 1), python)
    for source, python in (case.split("\n=>\n") for case in TRANSLATIONS.strip().split("\n\n"))
]


def parsed(suffix, text):
    return Parsed(SourceFile(Path(f"a{suffix}"), text.encode()))


class AsPython(ast.NodeTransformer):
    def visit(self, node):
        if isinstance(node, Import):
            names = [f"{name.replace('*', 'all')}={was!r}" for name, was in node.names.items()]
            return ast.parse(f"use({node.source!r}, {', '.join(names)})").body[0]
        if isinstance(node, Declaration) and isinstance(node.targets[0], ast.Dict):
            node = ast.Expr(node.targets[0])
        elif isinstance(node, Declaration | Function):
            fields = {name: getattr(node, name, None) for name in node._fields}
            plain = ast.Assign if isinstance(node, Declaration) else ast.FunctionDef
            node = ast.copy_location(plain(**fields), node)
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body, node.type_params = node.body or [ast.Pass()], []
        if isinstance(node, ast.Name):
            node.id = re.sub(r"^\$\d\d*_\d+$", "$0", node.id) or "unknown"
        return self.generic_visit(node)


@pytest.mark.parametrize(("suffix", "source", "python"), PAIRS, ids=range(len(PAIRS)))
def test_a_translation(suffix, source, python):
    file = parsed(suffix, source)
    assert file.faulty_line is None
    placed = (node for node in ast.walk(file.tree) if isinstance(node, ast.expr | ast.stmt))
    assert all(1 <= node.lineno <= node.end_lineno for node in placed)
    found = ast.unparse(AsPython().visit(file.tree))
    assert found == ast.unparse(ast.parse(python)).replace("S_", "$")


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".go", 'var a = fmt.Sprintf(`é\n  é %s %d`,\n\tfirst, "é" + second)'),
        (".rs", 'const A: T = json!({"é": [\n format!(r#"é\n é {first} {}"#,\n "é".f(second))]});'),
        (".ts", "let a: import(\n'é').T[] = `é\n é ${first} ${'é' + second}`"),
    ],
)
def test_a_formatted_value_has_its_own_place(suffix, source):
    nodes = ast.walk(parsed(suffix, source).tree)
    names = [node for node in nodes if getattr(node, "id", "") in ("first", "second")]
    assert sorted(ast.get_source_segment(source, name) for name in names) == ["first", "second"]


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".ts", 'f<typeof import("a")>(); export type * from "a" with { type: "json" };'),
        (".ts", "class A { static accessor b: T }\nfor (await using a of b) {}"),
        (".ts", "interface A<in out T> {\n a: 1\n in_progress: 2\n abstract: 3 }"),
        (".tsx", 'const a = <a href="b?c&d=e">f & g</a>, h = sql<{ a: 1 }>`i`;'),
        (".ts", "function f(): Promise<{ a: 1 }> { return sql<{ b: { c: 2 } }>`d`; }"),
        (".ts", "const a = sql<[{ b: bigint }]>`c`, d = sql<\n Array<{ e: 1 }>\n>`f`;"),
        (".ts", "const a = `${using}`, b = { ...(override['c'] as D | undefined) };"),
        (".ts", 'let a: import("a").B[] = [{ ...(c && { c }) }];'),
        (".tsx", "const a = <b>run c && d</b>;"),
        (".ts", 'const separator = "\0";'),
        (".js", 'import a from "a" assert { type: "json" };'),
        (".go", 'var a = new("b")'),
        (".rs", "fn f() -> impl A + for<'a> B<'a> {}"),
    ],
)
def test_syntax_that_a_grammar_lacks(suffix, source):
    assert parsed(suffix, source).faulty_line is None


def test_a_fault_has_its_line_and_spares_the_rest():
    file = parsed(".go", "var a = 1\nfunc f() { b := := }\nvar c = 2")
    assert (file.faulty_line, file.tree.body[-1].targets[0].id) == (2, "c")


def notebook(*cells, language="python", indent=1):
    output = {"data": {"application/json": {"source": ["a = 0"]}}}
    cells = [
        {"cell_type": kind, "outputs": [output], "source": code.splitlines(keepends=True)}
        for kind, code in [("markdown", "b = 0"), *(("code", code) for code in cells)]
    ]
    whole = {"cells": cells, "metadata": {"kernelspec": {"language": language}}}
    return json.dumps(whole, indent=indent)


CELLS = (
    '%pip install a \\\n b\nif c:\n    !ls "\nd = !pwd\ne?\nfirst = "é"\n',
    "%%bash\nfor a in b; do c; done",
    "broken = (",
    "%%time\nsecond = (a\n  % b)\nthird = await f()",
    'fourth = """\n!important\n"""',
)


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_is_its_cells_of_python(indent):
    text = notebook(*CELLS, indent=indent)
    code = code_of(SourceFile(Path("a.ipynb"), text.encode()))
    assert code_of(code) is code
    for file in (Parsed(code), parsed(".ipynb", text)):
        assigned = {node.targets[0].id: node for node in file.tree.body if type(node) is ast.Assign}
        assert list(assigned) == ["first", "second", "third", "fourth"]
        assert assigned["fourth"].value.value == "\n!important\n"
        for name, line in [
            ("broken", file.faulty_line),
            *((n, a.lineno) for n, a in assigned.items()),
        ]:
            assert code.lines[line - 1].startswith(name)
            assert not indent or text.split("\n")[line - 1].lstrip(' "').startswith(name)


def test_other_kernels_are_skipped_and_other_json_is_refused():
    assert parsed(".ipynb", notebook("a = 1", language="R")).tree.body == []
    for text in ("{", "[]", '{"cells": [{"source": 1, "cell_type": "code"}]}'):
        with pytest.raises(ParseError, match="not a notebook"):
            parsed(".ipynb", text).check_syntax()


def test_damaged_code_is_translated_or_refused():
    chance, translated = random.Random(7), 0
    sources = [(suffix, source) for suffix, source, _ in PAIRS] + [(".ipynb", notebook(*CELLS))]
    for suffix, source in sources * 60:
        pieces = re.findall(r"\w+|\s+|.", source)
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(pieces))
            pieces[start : start + chance.randint(1, 3)] = [
                chance.choice(["", chance.choice(pieces)])
            ]
        try:
            translated += len(list(ast.walk(parsed(suffix, "".join(pieces)).tree))) > 1
        except ParseError:
            assert suffix == ".ipynb"
    assert translated > len(PAIRS) * 50


def test_code_that_is_nested_too_deeply_is_refused():
    with pytest.raises(ParseError, match="too deeply"):
        list(ast.walk(parsed(".go", f"func f() {{ a = {'g(' * 2000}{')' * 2000} }}").tree))


def test_a_grammar_loads_only_when_a_tree_needs_it():
    script = """import sys, pathlib
from pycontext.linter.languages.parsing import Parsed, SourceFile
go, python = (Parsed(SourceFile(pathlib.Path(name), b"")) for name in ("a.go", "a.py"))
for file in (python, go):
    file.tree, print(sorted(m for m in sys.modules if m.startswith("tree_") and "." not in m))"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[]\n['tree_sitter', 'tree_sitter_go']\n"


def test_built_and_vendored_code_is_left_out(tmp_path):
    kept = ["go/a.go", "py/target/a.py", "py/vendor/a.py"]
    others = ["go/a.pb.go", "go/vendor/a.go", "rs/target/a.rs", ".ipynb_checkpoints/a.ipynb"]
    for name in (*kept, *others, "go/go.mod", "rs/Cargo.toml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find_files([tmp_path], lambda name: name.startswith("a."), Patterns(tmp_path, []))
    assert found == [tmp_path / name for name in kept]
