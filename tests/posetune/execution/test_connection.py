import time

import pytest

from posetune.errors import StudyError
from posetune.execution import connection
from posetune.execution.cluster import Allocation


@pytest.fixture(autouse=True)
def only_a_head_node(monkeypatch):
    monkeypatch.setattr(connection, "_live_nodes", lambda: ((0, 0),))
    monkeypatch.setattr(connection, "_LOOK_AT_NODES_EVERY_S", 0.01)
    monkeypatch.setattr(connection, "_WAIT_FOR_LOST_NODES_S", 0.05)


def test_an_autoscaling_cluster_says_once_what_it_waits_for(capsys):
    with connection.waiting_for(Allocation(2, 4, 1, 3, private=False, autoscaling=True)):
        time.sleep(0.5)
    said = (
        "Waiting for the autoscaler: the cluster has room for 0 of 6 workers with 4 CPUs and 1 GPUs"
    )
    assert capsys.readouterr().err.count(said) == 1


def test_a_fixed_cluster_that_lost_its_nodes_is_not_waited_on_for_ever():
    allocation = Allocation(2, 4, 1, 1, private=False, autoscaling=False)
    with pytest.raises(StudyError, match="have not come back"), connection.waiting_for(allocation):
        time.sleep(60)
