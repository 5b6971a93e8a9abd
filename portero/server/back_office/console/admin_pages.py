"""The pages of the audit export, the import, and operators."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from portero.accounts import roles
from portero.accounts.staff import Kind
from portero.errors import PorteroError
from portero.server.back_office import audit, bulk, staff
from portero.server.back_office.console.rendering import REFUSALS, ConsoleRoute, page, redirect
from portero.server.back_office.office import BackOffice, CurrentOffice
from portero.tables import as_csv

router = APIRouter(route_class=ConsoleRoute)

RoleChosen = Annotated[roles.Role, Form()]


class ImportForm(bulk.ImportOptions):
    file: UploadFile


@router.get("/audit")
def audit_page(request: Request, office: CurrentOffice, account: str = "") -> Response:
    office.who.check("export")
    return page(request, "audit", query=audit.Export(account=account))


@router.post("/audit")
def export(
    request: Request, office: CurrentOffice, query: Annotated[audit.Export, Form()]
) -> Response:
    office.who.check("export")
    try:
        return audit.export(office, query)
    except REFUSALS as error:
        return page(request, "audit", error, query=query)


@router.get("/import")
def import_page(request: Request, office: CurrentOffice) -> Response:
    office.who.check("administer")
    return page(request, "import")


@router.post("/import")
def import_accounts(
    request: Request, office: CurrentOffice, form: Annotated[ImportForm, Form()]
) -> Response:
    for headings in (form.label_column, form.phone_column):
        headings[:] = filter(None, map(str.strip, ",".join(headings).split(",")))
    return _report(request, bulk.import_accounts(office, form.file.file.read(), form))


@router.post("/codes")
def issue_codes(
    request: Request, office: CurrentOffice, options: Annotated[bulk.CodeOptions, Form()]
) -> Response:
    return _report(request, bulk.issue_codes(office, options))


@router.get("/operators")
def operators_page(request: Request, office: CurrentOffice) -> Response:
    return _operators_page(request, office)


@router.post("/operators")
def add_operator(
    request: Request,
    office: CurrentOffice,
    role: RoleChosen,
    kind: Annotated[Kind, Form()],
    name: Annotated[str, Form()] = "",
) -> Response:
    try:
        new = staff.OperatorToAdd(name=name.strip().lower(), role=role, kind=kind)
        return page(request, "secret", issued=staff.add_operator(office, new))
    except REFUSALS as error:
        return _operators_page(request, office, error, name)


@router.post("/operators/{name}/role")
def set_role(office: CurrentOffice, name: staff.Name, role: RoleChosen) -> Response:
    staff.set_role(office, name, staff.NewRole(role=role))
    return redirect("/console/operators", "role")


@router.post("/operators/{name}/reset")
def reset(request: Request, office: CurrentOffice, name: staff.Name) -> Response:
    return page(request, "secret", issued=staff.reset(office, name))


@router.post("/operators/{name}/revoke")
def revoke(office: CurrentOffice, name: staff.Name) -> Response:
    staff.revoke(office, name)
    return redirect("/console/operators", "revoke")


def _operators_page(
    request: Request, office: BackOffice, error: Exception | None = None, name: str = ""
) -> Response:
    return page(request, "operators", error, found=staff.operators(office), roles=roles, name=name)


def _report(request: Request, report: bulk.Report) -> Response:
    """If there are codes, the reply is their file, since they cannot be read again later."""
    if len(report.codes) > 1:
        name = "only-some-codes-run-it-again" if report.stopped else "codes"
        attached = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return Response(as_csv(report.codes), 200, attached, "text/csv")
    if report.stopped:
        raise PorteroError(f"it stopped partway: {report.stopped}")
    return page(request, "report", report=report)
