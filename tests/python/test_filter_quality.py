"""PSNR against a supersampled render, by the reference data's own measure."""

from functools import partial

import mipgrad


def test_footprints_come_close_to_a_supersampled_render(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "bench")
    import quality

    references = {}
    supersampled = quality.supersampled

    def remembered(texture, uv_map):
        if uv_map not in references:
            references[uv_map] = supersampled(texture, uv_map)
        return references[uv_map]

    monkeypatch.setattr(quality, "supersampled", remembered)
    floors = {"opengl": (37.3, 38.3), "ellipse": (44.8, 43.2), "box": (52.5, 52.8)}
    for footprint, (on_floor, on_wavy) in floors.items():
        scores = quality.score(partial(mipgrad.sample, footprint=footprint))
        print(footprint, scores)
        assert scores["floor"] >= on_floor and scores["wavy"] >= on_wavy, (footprint, scores)
