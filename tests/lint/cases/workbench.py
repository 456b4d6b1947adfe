import io
import subprocess


def _git(root, *args):
    done = subprocess.run(["git", *args], cwd=root, capture_output=True, text=True)
    return done.stdout.strip()


def build_system_prompt(root):
    buf = io.StringIO()
    buf.write("You are a pair programmer with shell access.\n\n")
    buf.write("## Working tree\n")
    buf.write(_git(root, "status", "--short") or "clean")
    buf.write("\n\n## Conventions\n")
    print("- Run the formatter before you finish.", file=buf)
    print("- Never rewrite published commits.", file=buf)
    return buf.getvalue()


def messages_for_turn(root, history):
    return [{"role": "system", "content": build_system_prompt(root)}] + history
