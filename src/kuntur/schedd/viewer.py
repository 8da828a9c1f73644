"""Jobs as one caller may see them. Every constraint is evaluated on these, and every reply made of them."""

from __future__ import annotations

from collections.abc import Callable

from kuntur.classad import ClassAd
from kuntur.jobs.privacy import public_ad

MAX_REMEMBERED_CLUSTERS = 256


class Viewer:
    def __init__(self, sees_all_of: Callable[[ClassAd], bool]) -> None:
        """`sees_all_of` is asked about clusters' ads, which never change."""
        self._sees_all_of = sees_all_of
        self._clusters: dict[ClassAd, ClassAd] = {}

    def view(self, ad: ClassAd) -> ClassAd:
        """The ad itself, for one who may see all of it."""
        if (parent := ad.parent) is None:
            return self._clusters.get(ad) or self._view_cluster(ad)
        seen = self._clusters.get(parent) or self.view(parent)
        return ad if seen is parent else public_ad(ad, seen)

    def _view_cluster(self, ad: ClassAd) -> ClassAd:
        if len(self._clusters) >= MAX_REMEMBERED_CLUSTERS:
            del self._clusters[next(iter(self._clusters))]
        seen = self._clusters[ad] = ad if self._sees_all_of(ad) else public_ad(ad)
        return seen
