package provider

import (
	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
)

type (
	Plugin        = backend.Plugin
	Listing       = backend.Listing
	Revision      = backend.Revision
	Options       = backend.Options
	Severity      = diagnose.Severity
	Problem       = diagnose.Problem
	State         = diagnose.State
	Route         = diagnose.Route
	GroupStatus   = diagnose.GroupStatus
	ListingStatus = diagnose.ListingStatus
	Report        = diagnose.Report
	entry         = backend.Entry
)

const (
	Crashed           = backend.Crashed
	MaxChanges        = backend.MaxChanges
	Error             = diagnose.Error
	Warning           = diagnose.Warning
	Notice            = diagnose.Notice
	Managed           = diagnose.Managed
	Fixed             = diagnose.Fixed
	Unmanaged         = diagnose.Unmanaged
	Quarantined       = diagnose.Quarantined
	UnreadyFlagsFix   = diagnose.UnreadyFlagsFix
	fixPlugin         = backend.FixPlugin
	placeholderScheme = backend.PlaceholderScheme
	maxPlaceholders   = backend.MaxPlaceholders
)

var (
	ErrTryAgain  = backend.ErrTryAgain
	AskedAbout   = backend.AskedAbout
	SortProblems = diagnose.SortProblems
	checkReply   = backend.CheckReply
)
