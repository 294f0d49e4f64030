"""The wheel and the Composer package, each installed into an empty project outside the checkout."""

import json
import shutil
import unittest
from pathlib import Path

from bridge import flametap
from harness import BINARY, ROOT
from sdk_kit import SANITIZED, SdkCase
from workloads import installed, python, remove_jit_litter

PACKAGES = BINARY.parent / "packages"


@unittest.skipIf(SANITIZED, "it is about packaging")
@unittest.skipIf(Path("/run/flametap/socket").exists(), "the examples would use the shared bridge")
class ScriptPackageTest(SdkCase):
    def setUp(self):
        self.project = self.folder()
        self.version = flametap("--version").stdout.split()[-1]
        (self.project / "bin").mkdir()
        (self.project / "bin/flametap").symlink_to(BINARY)

    def run_there(self, program, *arguments, **env):
        return flametap(*arguments, program=[program], cwd=self.project,
                        env={"PYTHONPATH": None, **env}).expect(0)

    def test_the_python_example_runs_with_a_helper_from_the_path(self):
        cpython, interpreter = python()[0], self.project / "venv/bin/python"
        self.run_there(cpython, "-m", "venv", "--without-pip", "venv")
        self.run_there(cpython, "-m", "pip", "--python", interpreter, "install", "--no-index",
                       "--no-compile", PACKAGES / f"flametap-{self.version}-py3-none-any.whl")
        self.assertTrue(any(self.project.glob("venv/lib/*/site-packages/flametap/py.typed")))

        shutil.copy(ROOT / "sdk/python/examples/profile_a_block.py", self.project)
        outcome = self.run_there("/bin/sh", "-c", 'echo $$; exec "$0" "$@"', interpreter,
                                 "-W", "always", "-X", "perf", "profile_a_block.py",
                                 PATH=str(self.project / "bin"))
        remove_jit_litter(int(outcome.stdout.split()[0]))
        self.assertIn("17984 primes", outcome.stdout)
        self.assertIn("count_primes", outcome.stdout)
        self.assertEqual(outcome.stderr, "")

    def test_the_php_example_runs_with_a_helper_from_the_path(self):
        (self.project / "composer.json").write_text(json.dumps({
            "repositories": [{"type": "artifact", "url": str(self.project / "artifacts")},
                             {"packagist.org": False}],
            "require": {"flametap/flametap": self.version}}))
        (self.project / "artifacts").mkdir()
        shutil.copy(PACKAGES / f"flametap-php-{self.version}.zip", self.project / "artifacts")
        self.run_there(installed("composer"), "install", "--no-interaction",
                       COMPOSER_HOME=str(self.project / "home"), COMPOSER_ALLOW_SUPERUSER="1",
                       COMPOSER_DISABLE_NETWORK="1")

        package = "vendor/flametap/flametap"
        for prepended in ("", f"{package}/prepend.php"):
            with self.subTest(prepended=prepended):
                outcome = self.run_there(installed("php"), f"-dauto_prepend_file={prepended}",
                                         f"{package}/examples/block.php",
                                         PATH=str(self.project / "bin"))
                self.assertIn("49098 primes", outcome.stdout)
                self.assertIn("{closure} (block.php)", outcome.stdout)
                self.assertEqual(outcome.stderr, "")
