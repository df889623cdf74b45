from pathlib import Path

from pipeline.utils.user_code import source_files


def test_every_way_of_importing_an_own_module_is_followed(here):
    modules = {
        "kit/__init__.py": "",
        "kit/main.py": "import json\nfrom .sizes import N\ndef run():\n    import late\n",
        "kit/sizes.py": "from base_size import N\n",
        "base_size.py": "N = 1\n",
        "late.py": "not Python\n(",
        "unrelated.py": "",
    }
    Path("kit").mkdir()
    for name, text in modules.items():
        Path(name).write_text(text)
    found = {file.relative_to(here).as_posix() for file in source_files("kit.main:run", here)}
    assert found == modules.keys() - {"unrelated.py"}
