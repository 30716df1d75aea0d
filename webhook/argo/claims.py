"""Which Application an object belongs to, among all installations of Argo CD.

Anyone may make what looks like an installation in a namespace of their own. So one that the settings don't name can
only claim an object that its Application lists, and can never end the watch on one.
"""

from collections.abc import Iterable

from webhook.argo.application import Application
from webhook.argo.tracking import Installation, Tracked
from webhook.model.resource import Resource


def claim(argo: Installation, resource: Resource) -> Tracked | str:
    """Return the object's Application, or why it has none."""
    found = argo.track(resource)
    if argo.others:
        found = _among_installations(argo, resource, found)
    return _definition(argo, resource) if isinstance(found, str) and resource.is_definition else found


def by_listing(argo: Installation, resource: Resource, *, is_deployed: bool = False) -> Tracked | str:
    """Return the Application whose status lists the object. With `is_deployed`, Argo CD is known to have written it."""
    meta = resource.meta
    apps = listing(argo, resource.group, resource.kind, meta.namespace, meta.name, is_deployed=is_deployed)
    return _tracked(argo, resource, apps) if apps else "no Application lists it"


def listing(
    argo: Installation, group: str, kind: str, namespace: str, name: str, *, is_deployed: bool = False
) -> list[Application]:
    """Return the Applications that list such an object in this cluster, as far as that can be told."""
    apps = [app for app in argo.apps.values() if (group, kind) in app.kinds and app.lists(group, kind, namespace, name)]
    return _here(argo, apps) or (apps if is_deployed else [])


def deploying_to(argo: Installation, namespace: str) -> list[Application]:
    """Return the Applications that deploy to a namespace with this name, in whichever cluster."""
    apps = [app for app in argo.apps.values() if namespace in app.namespaces]
    return _here(argo, apps) or apps


def _here(argo: Installation, apps: Iterable[Application]) -> list[Application]:
    return [app for app in apps if argo.deploys_here(app)]


def _among_installations(argo: Installation, resource: Resource, named: Tracked | str) -> Tracked | str:
    """`named` is the answer of the installation that the settings name."""
    answers = [(argo, named), *((other, other.track(resource)) for other in argo.others.values())]
    apps = [
        found.app
        for installation, found in answers
        if not isinstance(found, str) and found.app and argo.running(found.app) is installation
    ]
    if all(argo.running(app) is argo for app in apps):
        return named
    key = resource.group, resource.kind, resource.meta.namespace, resource.meta.name
    listed = [app for app in apps if app.lists(*key)]
    # Without installation ids, an Application also lists its namesake's objects, as ones to prune.
    listed = [app for app in listed if not app.would_prune(*key)] or listed
    if listed:
        return _tracked(argo, resource, _here(argo, listed) or listed, named)
    return named if isinstance(named, str) else named._replace(app=None)


def _definition(argo: Installation, resource: Resource) -> Tracked | str:
    """Find the Application of a CustomResourceDefinition, on which Argo CD puts no tracking id."""
    is_deployed = any(entry.is_argo for entry in resource.managers)
    if why := argo.passes_over(resource, None):
        return why
    if argo.is_unseen and is_deployed:
        return Tracked("", "", None)
    if argo.is_hub and resource.managers and not is_deployed:
        return "Argo CD did not write it"
    return by_listing(argo, resource, is_deployed=is_deployed)


def _tracked(argo: Installation, resource: Resource, apps: list[Application], named: Tracked | str = "") -> Tracked:
    """Return the one Application, or without it what is known when there are several."""
    # Teams may have made the Applications outside Argo CD's namespace, and must not choose the object's mode.
    first = min(apps, key=lambda app: (app.namespace != argo.namespace, app.namespace, app.name))
    namespace = resource.meta.namespace or first.destination_namespace
    if len(apps) == 1:
        return Tracked(argo.instance_name(first), namespace, first)
    return Tracked("" if isinstance(named, str) else named.app_name, namespace, None)
