"""condor_transform_ads: pass ads from files through transforms."""

from __future__ import annotations

import sys

from kuntur.classad import ClassAd, usermaps
from kuntur.classad.files import FORMS, form_of, format_ads, parse_ads
from kuntur.cli.command import Arguments, command, warn
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.submit.transform import Transform
from kuntur.textfile import read_text

USAGE = r"""
Usage: condor_transform_ads [FLAG]... [name=value]... FILE...

Applies transforms, in the order given, to each ad in the files (- is standard input).

  -rules FILE                 a transform, or definitions for the two flags below
  -jobtransforms NAMES        the transforms JOB_TRANSFORM_<name>
  -jobroute NAME              the route JOB_ROUTER_ROUTE_<name>
  -in[:FORM] FILE             more ads; FORM is long, new, json, xml or auto (the default)
  -out[:FORM[,nosort]] FILE   write here; auto is the form of the first input
  -long, -json, -xml          the form of the output
  -verbose, -terse            show each rule on stderr as it runs, or do not
  name=value                  set a macro for the rules

Rules:
  SET Name expression         DEFAULT Name expression     (only if the ad lacks it)
  EVALSET Name expression     EVALMACRO name expression   (store the value)
  COPY Name New               RENAME Name New             DELETE Name
                              these three also take /pattern/, with \0 to \9 in New
  REQUIREMENTS expression     leave other ads as they are
  TRANSFORM [N] [vars in|from|matching ...]               make several ads from each
  name = text, if, elif, else, endif, include; $(name), and $(MY.Name) for an attribute
"""
_PREFIXES = {"transform": "JOB_TRANSFORM_", "route": "JOB_ROUTER_ROUTE_"}


class _Options:
    def __init__(self, arguments: Arguments) -> None:
        self.sources: list[tuple[str, str]] = []  # ("file", "transform" or "route", its name)
        self.inputs: list[tuple[str, str]] = []  # (path, form)
        self.macros: dict[str, str] = {}
        self.output, self.form, self.sort, self.verbose = "-", "long", True, False
        while arguments.advance():
            name, equals, value = arguments.word.partition("=")
            if arguments.is_flag:
                self._flag(arguments)
            elif equals and name.strip().isidentifier():
                self.macros[name.strip().lower()] = value.strip()
            else:
                self.inputs.append((arguments.word, "auto"))
        if not self.sources:
            raise KunturError("no transform is named", remedy="Give -rules, -jobtransforms or -jobroute.")
        if not self.inputs:
            raise KunturError("no file of ads is named", remedy="Name one, or - for standard input.")

    def _flag(self, arguments: Arguments) -> None:
        if arguments.flag("rules"):
            self.sources.append(("file", arguments.value("a file")))
        elif arguments.flag("jobtransforms", 4):
            self.sources += [
                ("transform", name) for name in arguments.value("names").replace(",", " ").split()
            ]
        elif arguments.flag("jobroute", 4):
            self.sources.append(("route", arguments.value("a name")))
        elif arguments.flag("in"):
            self.inputs.append((arguments.value("a file"), arguments.suffix))
        elif arguments.flag("out"):
            self.output = arguments.value("a file")
            for word in arguments.suffix.replace(",", " ").split():
                if word not in (*FORMS, "auto", "nosort"):
                    raise KunturError(f"{word!r} is not a form of ad file", remedy="See -help.")
                self.form, self.sort = (self.form, False) if word == "nosort" else (word, self.sort)
        elif form := next((form for form in ("long", "json", "xml") if arguments.flag(form)), None):
            self.form = form
        elif arguments.flag("verbose") or arguments.flag("terse", 3):
            self.verbose = arguments.flag("verbose")
        elif arguments.flag("debug"):
            warn("Kuntur does not support -debug; use -verbose")
        else:
            raise arguments.unknown(("convertoldroutes", "unit-test", "testing"))


def _transforms(options: _Options, config: Config) -> list[Transform]:
    transforms: list[Transform] = []
    defined = dict(options.macros)
    for kind, name in options.sources:
        if kind == "file":
            transform = Transform(name, read_text(name), config, macros=options.macros, file=name)
            defined |= transform.macros
        else:
            knob = _PREFIXES[kind] + name
            text = defined.get(knob.lower()) or config.raw(knob)
            if not text:
                raise KunturError(
                    f"{knob} is not defined", remedy="Set it in the configuration or a -rules file."
                )
            transform = Transform(name, text, config, macros=defined, is_route=kind == "route")
        transforms.append(transform)
    return transforms


def _trace(rule: str) -> None:
    print(rule, file=sys.stderr)


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = _Options(arguments)
    config = load_config()
    usermaps.use_config(config)
    transforms = _transforms(options, config)
    ads: list[ClassAd] = []
    for path, form in options.inputs:
        text = read_text(path)
        name = "standard input" if path == "-" else path
        found = parse_ads(text, name, form)
        if not found:
            warn(f"{name} holds no ads")
        ads += found
        if options.form == "auto":
            options.form = form if form in FORMS else form_of(text)
    for transform in transforms:
        if options.verbose:
            _trace(f"# Transform {transform.name}")
        ads = [made for ad in ads for made in transform.variants(ad, _trace if options.verbose else None)]
        for warning in transform.warnings:
            warn(warning)
    # Nothing is written until all has worked, so the output may be one of the inputs.
    text = format_ads(ads, options.form, options.sort)
    if options.output == "-":
        sys.stdout.write(text)
    else:
        with open(options.output, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
    return 0
