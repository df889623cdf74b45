"""The labelling page in its two forms, over a workspace with the data set x."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline import Workspace
from pipeline.labelling.desk import Desk
from pipeline.labelling.loading import whole_pool
from pipeline.labelling.server import labelling_app
from pipeline.labelling.session import Session
from pipeline.utils.listening import listen, server_for
from tests.labelling import in_force, wait_for
from tests.support import dsml


class Form:
    """The server runs in this process, and its model is refitted only when a test says so."""

    def __init__(self, page, is_served, stack, name="x"):
        self.page, self.is_served, self.stack, self.n_downloads = page, is_served, stack, 0
        self.name = name
        self._running = []

    def open(self, cells=None, loader=None):
        shop = Workspace()
        if not self.is_served:
            shop.review(self.name)
            return self.page.open(Path(f"data/review/{self.name}.html"))
        scratch = Path(self.stack.enter_context(TemporaryDirectory()))
        dataset = shop.params.dataset(self.name)
        pool = loader.first_pool() if loader else whole_pool(dataset, [], None, scratch)
        self.desk = Desk(
            shop.params, self.name, Session(pool, cells), scratch / "scores.json", loader
        )
        self.desk.suggest()
        self.desk.judge()
        listener = self.stack.enter_context(listen("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        server = server_for(labelling_app(self.desk, "Pia", "t", scratch))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        self._running.append((server, thread))
        self.stack.callback(self.stop)
        return self.page.open(f"http://127.0.0.1:{self.port}/?token=t")

    def stop(self):
        for server, thread in self._running:
            server.should_exit = True
            thread.join()

    def refit(self):
        self.stored()
        self.desk.suggest()
        self.desk.judge()
        wait_for(lambda: self.page.run("return backend.version") == self.desk.version)

    def stored(self):
        """Get the answers into the store, and return those in force by id and field."""
        if self.is_served:
            wait_for(lambda: self.page.run("return !backend.waiting.length"))
        else:
            self.n_downloads += 1
            dsml("import", "x", self.page.download(Path(f"download{self.n_downloads}")))
        return in_force()
