"""Transactions that a client attaches, and how they relate to a bounded history."""

import secrets
import time

from case import Tapped, work
from harness import wait_for


class AttachTest(Tapped):
    def test_backdating_takes_in_work_that_has_already_ended(self):
        client = self.connect()
        began = time.time()
        self.request("/burn/0?ms=600")
        for fields in ({"backdate": "1m"}, {"from": f"{began:.6f}"}):
            with self.subTest(fields):
                reply = client.detach(client.attach(**fields))
                self.assertGreater(reply["ms"].under(work("Burn0")), 350, reply["ms"])
                self.assertGreater(reply["transaction"]["duration"], 600e6)

    def test_a_list_of_threads_leaves_out_all_others(self):
        client = self.connect()
        began = time.time()
        thread = self.service.get("/thread?ms=400").json()
        job = client.attach(thread=[thread], **{"from": f"{began:.6f}"})
        self.request("/burn/1?ms=400")
        reply = client.detach(job)
        self.assertGreater(reply["ms"].under(work("OnThread")), 200, reply["ms"])
        self.assertNotIn(work("Burn1"), reply["ms"].frames)
        self.assertEqual([each["id"] for each in reply["profile"]["threads"]], [0, thread])

    def test_given_ids_and_kind_are_kept(self):
        client = self.connect()
        ids = {"trace_id": secrets.token_hex(16), "span_id": secrets.token_hex(8)}
        reply = client.detach(client.attach(kind="cpu", name="given", **ids))
        self.assertEqual(reply["profile"]["kind"], "cpu")
        self.assertEqual(self.bridge.transaction(**ids)["name"], "given")

    def test_a_query_by_id_waits_for_an_open_transaction(self):
        client, trace = self.connect(), secrets.token_hex(16)
        job = client.attach(trace_id=trace)
        query = client.send(get={"trace_id": trace})
        self.request("/delay?ms=300")
        self.request("/burn/2?ms=50&rounds=8")
        client.detach(job)
        self.assertIn(work("Burn2"), client.receive(query)["ms"].frames)

    def test_closing_the_connection_discards_its_transactions(self):
        with self.connect() as client:
            client.attach(name="orphan")
            self.assertTrue(self.bridge.transactions(name="orphan")[0]["open"])
        wait_for(lambda: not self.bridge.transactions(name="orphan"), "it to be discarded")

    def test_a_thousand_open_at_once_each_get_their_own_profile(self):
        client = self.connect()
        early = [client.attach(name=f"early {n}") for n in range(500)]
        self.request("/burn/3?ms=50&rounds=8")
        self.request("/delay?ms=100")
        late = [client.attach(name=f"late {n}") for n in range(500)]
        self.request("/burn/4?ms=50&rounds=8")
        for job in early + late:
            client.send(job, detach={})
        for name, jobs, methods in (("early", early, {work("Burn3"), work("Burn4")}),
                                    ("late", late, {work("Burn4")})):
            for n, job in enumerate(jobs):
                reply = client.receive(job)
                self.assertEqual(reply["transaction"]["name"], f"{name} {n}")
                self.assertEqual({each for each in reply["ms"].frames if "Work.Burn" in each},
                                 methods)


class ShortHistoryTest(Tapped):
    options = ("--history", "1s", "--requests")

    def test_an_open_transaction_keeps_what_history_has_let_go(self):
        client = self.connect()
        job = client.attach()
        self.request("/burn/0?ms=700")
        done = f"{time.time():.6f}"
        wait_for(lambda: self.bridge.get("/v1/profile", to=done).status == 410, "history to age")
        kept = client.detach(job)["ms"]
        self.assertGreater(kept.under(work("Burn0")), 450, kept)

    def test_a_request_longer_than_history_is_whole(self):
        trace = self.request("/mixed?cpu=400&delay=3500")
        profile = self.bridge.profile(trace_id=trace)
        self.assertGreater(profile.under(work("Compute")), 280, profile)
        self.assertGreater(profile.total, 3890, profile)

    def test_a_range_that_starts_before_history_says_so(self):
        notes = self.connect().ask(get={"kind": "wall", "last": "1h"})["profile"]["notes"]
        self.assertIn("history", " ".join(notes))
