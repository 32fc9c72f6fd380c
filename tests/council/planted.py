"""A small repository with planted defects."""

import subprocess

FILES = {
    "shop/orders.py": '''\
def average_price(orders):
    """The mean price, or 0 if there are no orders."""
    return sum(order.price for order in orders) / len(orders)


def last_order(orders):
    """The newest order."""
    return orders[len(orders)]


def total_price(orders):
    """The sum of all prices."""
    return sum(order.price for order in orders)
''',
    "shop/users.py": '''\
def find_user(database, name):
    """The user with this name, which comes from a web form."""
    query = "SELECT * FROM users WHERE name = '" + name + "'"
    return database.execute(query).fetchone()


def may_delete(user):
    """Only an admin may delete."""
    return user.role != "admin"
''',
    "shop/text.py": '''\
def initials(name):
    """The first letter of each word, in capitals."""
    return "".join(word[0].upper() for word in name.split())
''',
}
# Each defect's file and line. text.py has none.
DEFECTS = {("shop/orders.py", 3), ("shop/orders.py", 8), ("shop/users.py", 3), ("shop/users.py", 9)}


def git(repo, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return (
        subprocess.run(["git", "-C", repo, *who, *arguments], check=True, capture_output=True).stdout.decode().strip()
    )


def commit(repo, files=FILES):
    """Writes the files, of which None deletes one, and commits all that is in the folder."""
    repo.mkdir(exist_ok=True)
    for name, content in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (repo / name).unlink()
        else:
            (repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Change"]):
        git(repo, *arguments)
    return git(repo, "rev-parse", "HEAD")
