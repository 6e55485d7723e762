import pytest

from netsim.theory import fl_bits, inl_bits, sl_bits

VGG16, RESNET50 = (138_344_128, 0.11), (25_636_712, 0.88)


# Table I of Moldoveanu and Zaidi, to the bit.
@pytest.mark.parametrize(
    ("model", "samples", "cells"),
    [
        (VGG16, 50_000, (4_427_012_096_000, 323_767_265_280, 160_563_200)),
        (RESNET50, 50_000, (820_374_784_000, 441_246_504_960, 160_563_200)),
        (VGG16, 500_000, (4_427_012_096_000, 1_046_301_665_280, 1_605_632_000)),
        (RESNET50, 500_000, (820_374_784_000, 1_163_780_904_960, 1_605_632_000)),
    ],
)
def test_table_one(model, samples, cells):
    parameters, share = model
    data = {"nodes": 500, "width": 25_088, "samples": samples}
    assert cells == (
        fl_bits(parameters=parameters, nodes=500),
        sl_bits(parameters=parameters, client_share=share, **data),
        inl_bits(**data),
    )
