"""An AdmissionReview request."""

import msgspec
from msgspec import Raw, Struct, field

from webhook.fields import sets
from webhook.model import ownership
from webhook.model.errors import InputError
from webhook.model.resource import RawObject, Resource
from webhook.model.text import clip

# The API server gives up on a write after 34 seconds.
COMMIT_SECONDS = 35
# The last part of a key in `extra`. Rancher sets `username`, and EKS `sessionName`.
_NAME_KEYS = ("username", "preferred_username", "email", "displayname", "name", "sessionname")
_LONGEST_ALIAS = 100


class UserInfo(Struct):
    username: str
    groups: list[str] | None = None
    uid: str = ""
    extra: dict[str, list[str] | None] | None = None

    @property
    def alias(self) -> str:
        """The name that the authenticator gives beside the user id, unless the id has it already."""
        if not self.extra:
            return ""
        given = {key.rpartition("/")[2].lower(): values[0] for key, values in self.extra.items() if values}
        name = next(filter(None, map(given.get, _NAME_KEYS)), "")
        return "" if name in self.username else clip(name, _LONGEST_ALIAS)


class ResourceType(Struct):
    group: str = ""
    version: str = ""
    resource: str = ""


class Options(Struct, rename="camel"):
    field_manager: str = ""


class Request(Struct, rename="camel"):
    uid: str
    operation: str
    user_info: UserInfo
    resource: ResourceType = field(default_factory=ResourceType)
    sub_resource: str = ""
    namespace: str = ""
    object: RawObject | None = None
    old_object: RawObject | None = None
    options: Options | None = None
    dry_run: bool | None = False


class _Envelope(Struct):
    request: Request


_decode = msgspec.json.Decoder(_Envelope).decode
_OBJECTS_OF = {"CREATE": ("object",), "UPDATE": ("object", "oldObject"), "DELETE": ("oldObject",), "CONNECT": ()}


class Review:
    """A request with its objects parsed. For a creation or a deletion, `old` and `new` are one and the same."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.operation = request.operation
        self.user = request.user_info.username
        self.groups = request.user_info.groups or []
        self.dry_run = bool(request.dry_run)
        # The server looks these up for a request that needs them: whether the user has the unlock role, whether
        # the Application is syncing although its cached copy is not, and where its manifests come from.
        self.may_unlock = self.is_during_sync = False
        self.sources: Struct | None = None
        # It is a sync that would revert a person's scale under an unlock, which is not on the record yet.
        self.is_after_scale = False
        self.is_scale = request.sub_resource == "scale"
        self.old = self.new = Resource(request.old_object or request.object or {})
        if request.old_object and request.object:
            self.new = Resource(request.object, earlier=self.old)
        self.declared_manager = request.options.field_manager if request.options else ""
        # Without the option, the API server names the manager after the client's user agent.
        self.manager = self.declared_manager or self._manager_in_fields()

    def _manager_in_fields(self) -> str:
        if self.operation == "CREATE":
            # A controller that copies an object may copy its entries too.
            return self.new.managers[0].manager if len(self.new.managers) == 1 else ""
        return entry.manager if (entry := ownership.writer(self.old, self.new)) else ""


def imagined_update(old: Resource, new: Resource, plural: str, user: UserInfo, manager: str = "") -> Review:
    """Return the review that the API server would send for an update."""
    resource, options = ResourceType(resource=plural), Options(manager)
    # An item of a list names no type of its own.
    kind = {"apiVersion": Raw(msgspec.json.encode(old.api_version)), "kind": Raw(msgspec.json.encode(old.kind))}
    return Review(
        Request("", "UPDATE", user, resource, object=new.raw | kind, old_object=old.raw | kind, options=options)
    )


def check_field_sets(review: Review) -> None:
    """Raise InputError for a broken field set. They are parsed on use, so one shows first as some other error."""
    for entry in review.old.managers + review.new.managers:
        if not sets.is_well_formed(msgspec.json.decode(entry.fields_v1)):
            raise InputError("metadata.managedFields holds a fieldsV1 that is no field set")


def parse_review(body: bytes) -> Review:
    if not body:
        raise InputError("the body is empty; expected an AdmissionReview")
    try:
        request = _decode(body).request
        if request.operation not in _OBJECTS_OF:
            raise InputError(f"request.operation must be one of {', '.join(_OBJECTS_OF)}")
        for name in _OBJECTS_OF[request.operation]:
            if not (request.object if name == "object" else request.old_object):
                raise InputError(f"request.{name} is missing, and {request.operation} needs it")
        return Review(request)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not an AdmissionReview: {error}") from None
    except RecursionError:
        raise InputError("the review is nested too deeply") from None
