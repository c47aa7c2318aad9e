import torch

from debategraph.nn import transfer
from debategraph.nn.transfer import moved

ELSEWHERE = torch.device("cpu", 0)  # it differs from a CPU tensor's device, so tensors are packed


def test_tensors_arrive_whole_in_one_buffer_for_each_dtype():
    floats = [torch.randn(3, 2).T, torch.tensor(1.0), torch.zeros(2, 0)]
    nest = {
        "floats": floats,
        ("a", "b"): (torch.arange(3), None),
        "sparse": torch.eye(2).to_sparse(),
    }
    arrived = moved(nest, ELSEWHERE)
    torch.testing.assert_close(arrived, nest)
    assert len({x.untyped_storage().data_ptr() for x in arrived["floats"]}) == 1


def test_a_gradient_flows_back_and_no_other_tensor_gains_one():
    weight = torch.ones(2, requires_grad=True)
    learned, fixed = moved([weight, torch.tensor([2.0, 3])], ELSEWHERE)
    (learned * fixed).sum().backward()
    assert weight.grad.tolist() == [2, 3]
    assert not fixed.requires_grad


def test_a_large_model_goes_in_several_buffers(monkeypatch):
    monkeypatch.setattr(transfer, "BUFFER", 10)
    arrived = moved([torch.ones(4) for _ in range(20)], ELSEWHERE)
    assert max(x.untyped_storage().nbytes() for x in arrived) <= 4 * (10 + 4)
